// Decides which write to the API server one pod needs next. No I/O.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "common/kube/pod.h"

namespace minion::executor {

class PendingWrites {
 public:
  struct Wanted {
    std::shared_ptr<const kube::Pod> object;  // As last seen. Null when there is none to write to.
    kube::PodStatus status;
    // Deletion begins before the status is written, so that the pod's end does not look like a
    // failure of its own, and finishes after it.
    std::optional<Duration> begin_deletion;
    bool finish_deletion = false;
  };
  enum class Write { kNone, kBeginDeletion, kStatus, kFinishDeletion };

  Write next(const Wanted& wanted) const;

  // The resourceVersion that a status must be written over. Without this precondition, a write that
  // is held up, or whose executor has died, could bring a finished pod back to life.
  const std::string& version(const kube::Meta& seen) const;

  // `new_version` is empty if the server will never take that status.
  void note_done(Write write, const Wanted& sent, const std::string& new_version);
  void note_gone(const Wanted& sent) { gone_ = sent.object->meta.uid; }

 private:
  // What has been done that the watch may not show yet.
  std::set<std::string> overwritten_;  // Resource versions.
  kube::PodStatus written_;            // What is stored in their place.
  std::string latest_version_;
  kube::Uid deletion_begun_;
  kube::Uid gone_;
};

}  // namespace minion::executor
