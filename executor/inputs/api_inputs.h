// What a pod's containers need from the API server.
#pragma once

#include "common/kube/claims.h"
#include "common/kube/informer.h"
#include "executor/inputs/environment.h"

namespace minion::executor {

struct Token {
  std::string text;
  WallTime renew_at;
};

class ApiInputs {
 public:
  ApiInputs(kube::Client& client, Callback on_services_known);

  // Reads the objects afresh. A node may read only those that its own pods name.
  Task<Result<ConfigData>> fetch(std::string ns, std::vector<kube::ConfigRef> refs);

  // It stops being valid when the pod is deleted.
  Task<Result<Token>> request_token(std::shared_ptr<const kube::Pod> pod, kube::TokenFile file);

  // Fails unless the pod can use it on this node.
  Task<Result<kube::PersistentVolume>> find_claimed_volume(std::shared_ptr<const kube::Pod> pod,
                                                           std::string claim_name);

  bool knows_services() const { return services_.synced(); }
  const std::string& problem() const { return services_.problem(); }
  StringMap service_variables(const kube::Pod& pod) const;

 private:
  // Reads the object, or posts `request` if there is one.
  Task<Result<Json>> ask(std::string path, const Json* request = nullptr);

  kube::Client& client_;
  kube::Informer<ServiceLink> services_;
};

}  // namespace minion::executor
