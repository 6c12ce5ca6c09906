// Keeps a Prober for each of a pod's running containers that has a probe or a hook.
#pragma once

#include <map>

#include "executor/pods/probes/prober.h"

namespace minion::executor {

class PodProbers {
 public:
  // `on_change` is called when a result in the journal has changed.
  PodProbers(const NodeContext& node, Journal& journal, Callback on_change)
      : node_(node), journal_(journal), on_change_(std::move(on_change)) {}

  // Call it at each sync, with all of the pod's containers.
  void update(const PodPointer& pod, const std::vector<Container>& containers,
              const std::string& pod_ip);
  // Begins the preStop hooks of all containers.
  void begin_stop();

  Prober* find(const ContainerId& container);
  bool any_post_start_runs() const;
  // They cover all attempts of a container that this executor has probed.
  const ProbeCounts& counts() const { return counts_; }

 private:
  const NodeContext& node_;
  Journal& journal_;
  Callback on_change_;
  ProbeCounts counts_;
  std::map<ContainerId, Prober> probers_;
};

}  // namespace minion::executor
