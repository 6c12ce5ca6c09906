// Keeps one mirror pod in the API server for each static pod. A StatusWriter writes its status.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/kube/informer.h"
#include "common/kube/pod.h"
#include "static-pods/manifest.h"

namespace minion::executor {

class MirrorPods {
 public:
  struct StaticPod {
    std::string key;  // As the API server has it: "NAMESPACE/NAME-NODE".
    std::shared_ptr<const static_pods::Manifest> manifest;  // Null for one that is being stopped.
    bool finished = false;
  };
  using StaticPods = std::map<kube::Uid, StaticPod>;

  MirrorPods(kube::Client& client, const kube::Informer<kube::Pod>& pods, std::string node_name);

  // `pods` must be complete, since any other mirror on this node is deleted.
  void want(StaticPods pods, kube::Uid node_uid);

  bool busy() const { return job_.running(); }
  const std::string& problem() const { return warning_.problem(); }

 private:
  bool is_outdated(const kube::Pod& mirror) const;
  std::vector<kube::Meta> outdated() const;
  std::vector<StaticPod> missing() const;
  Task<> catch_up();
  Task<bool> write_once();

  kube::Client& client_;
  const kube::Informer<kube::Pod>& api_pods_;
  std::string node_name_;
  StaticPods wanted_;
  kube::Uid node_uid_;
  log::ThrottledWarning warning_{"mirroring static pods"};
  Job job_;
};

}  // namespace minion::executor
