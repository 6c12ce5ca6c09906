// What a pod's containers need from the API server. All but tokens are kept in checkpoints, so
// that a container can restart while the server is away.
#pragma once

#include "common/kube/claims.h"
#include "executor/pods/config/config_store.h"
#include "executor/pods/config/service_links.h"

namespace minion::executor {

struct Token {
  std::string text;
  WallTime renew_at;
  std::string expiry;  // As the API server spells it.
};

class ApiInputs {
 public:
  ApiInputs(kube::Client& client, std::string memory_dir, Callback on_services_known);

  // A node may read only the objects that its own pods name.
  Task<Result<ConfigData>> fetch(std::string ns, std::vector<kube::ConfigRef> refs);

  // It stops being valid when the pod is deleted.
  Task<Result<Token>> request_token(std::shared_ptr<const kube::Pod> pod, kube::TokenFile file);

  // Fails unless the pod can use it on this node. Once found, it stays the pod's.
  Task<Result<kube::PersistentVolume>> find_claimed_volume(std::shared_ptr<const kube::Pod> pod,
                                                           kube::ClaimVolume wanted);

  Task<Result<std::string>> find_runtime_handler(std::string runtime_class);

  StringMap service_variables(const kube::Pod& pod) const { return services_.variables(pod); }

  Loop& loop() const { return config_.loop(); }
  // For what must not be kept, or must be current.
  ApiReader& reader() { return reader_; }
  ConfigStore& config() { return config_; }
  ServiceLinks& services() { return services_; }
  const ServiceLinks& services() const { return services_; }

 private:
  Task<Result<Json>> ask_for_claimed_volume(const kube::Pod& pod, const kube::ClaimVolume& wanted);

  std::string memory_dir_;
  ApiReader reader_;
  ConfigStore config_;
  ServiceLinks services_;
};

}  // namespace minion::executor
