// What the next executor must know about a pod that neither the runtime nor the API server holds.
// It is UID/journal.json in Instance::journal_dir(), and goes with the pod's volumes.
#pragma once

#include <map>

#include "common/base/log.h"
#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {

class Journal {
 public:
  // Reads the journal that an earlier executor left. Without one, hooks and probes start over.
  explicit Journal(std::string directory);

  const std::map<ContainerId, ProbeResults>& probe_results() const { return probe_results_; }
  ProbeResults probe_results(const ContainerId& id) const;
  void set_probe_results(const ContainerId& id, const ProbeResults& probe_results);
  void mark_failed(const ContainerId& id, std::string_view check);
  void forget_all_but(const std::vector<Container>& containers);

  // The CPU and memory of the pod's containers that the node has made room for.
  bool has_allocation() const { return !sizes_.empty(); }
  void allocate(const kube::PodSpec& pod);
  // Returns null if the pod asks for just those, or has no allocation.
  std::shared_ptr<const kube::Pod> with_allocated_resources(const kube::Pod& pod) const;

 private:
  void save();

  std::string directory_;
  std::map<ContainerId, ProbeResults> probe_results_;
  std::map<std::string, kube::ResourceRequirements> sizes_;  // By container name.
  log::ThrottledWarning warning_{"saving a pod's journal"};
};

}  // namespace minion::executor
