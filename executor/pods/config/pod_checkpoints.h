// Keeps each running pod as the API server last showed it, for an executor that starts while the
// server is away. It is pod.json in the pod's memory-backed directory, since a spec may hold
// secrets.
#pragma once

#include <map>

#include "common/base/log.h"
#include "executor/pods/desired_pod.h"

namespace minion::executor {

class PodCheckpoints {
 public:
  explicit PodCheckpoints(std::string memory_dir) : memory_dir_(std::move(memory_dir)) {}

  // These follow the watch. `pod` is `object`, decoded.
  void note(const kube::Pod& pod, JsonView object);
  void note_gone(const kube::Uid& pod);
  // For a pod that is not about to run.
  void drop_unsaved(const kube::Uid& pod) { unsaved_.erase(pod); }

  // A pod has a checkpoint from begin() until end(), or until it has gone from the API server.
  void begin(const kube::Uid& pod);
  void end(const kube::Uid& pod);

  std::vector<PodPointer> read_all() const;

 private:
  std::string path_of(const std::string& uid) const;
  void save(const kube::Uid& pod, const std::string& text);

  std::string memory_dir_;
  std::map<kube::Uid, std::string> unsaved_;  // The text for each pod that has no checkpoint.
  log::ThrottledWarning saving_{"saving pods"};
};

}  // namespace minion::executor
