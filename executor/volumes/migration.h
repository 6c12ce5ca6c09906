// Brings pods' directories from the sandboxes, where earlier versions kept them, to the host's
// directory.
//
// A directory is renamed if it can be. Across file systems the steps are these:
//   copy it to .incoming -> sync -> rename the copy into place -> sync -> remove the original
// A pod starts only once its directory is in place, and one that is in place is never replaced. So
// after a kill the next executor either starts over, or leaves the original to Mesos's collector.
#pragma once

#include <map>

#include "executor/pods/desired_pod.h"
#include "executor/pods/node_context.h"

namespace minion::executor {

class Migration {
 public:
  // `on_ended` is called whenever a pod is no longer held back.
  Migration(const NodeContext& node, Callback on_ended);

  std::vector<kube::Uid> pods() const;

  // Whether the pod's directory is still in a sandbox. If so, this begins to move it, or to remove
  // it if the pod is gone.
  bool holds_back(const PodSources& sources, const NodeState& node_state);

 private:
  struct Pending {
    Instance from;
    bool wanted = true;
    Job job;
  };

  Task<> keep_trying(kube::Uid uid, Instance from, PodPointer pod);
  Task<Result<>> carry_over(kube::Uid uid, Instance from, bool wanted);
  Task<Result<>> copy_across(std::string source, std::string target);
  Task<> remove_drafts();
  std::string drafts() const { return node_.instance.disk_dir() + "/.incoming"; }

  const NodeContext& node_;
  Callback on_ended_;
  Semaphore one_copy_{1};
  std::map<kube::Uid, Pending> pending_;
  Job removing_drafts_;
};

}  // namespace minion::executor
