// Brings one volume to the state that its pods want, one step at a time, as CSI demands. A call is
// never cancelled, since a driver would go on with it.
#pragma once

#include "common/base/backoff.h"
#include "executor/volumes/manager/mounter.h"

namespace minion::executor {

class VolumeWorker {
 public:
  enum class Goal {
    kUndecided,  // An earlier executor has left it, and its pod has not been heard from.
    kMounted,
    kKept,  // Its pod has stopped, but may run again and must then find the volume's data.
    kUnmounted,
  };

  struct PodMount {
    MountRecord record;
    bool is_recorded = false;
    Goal goal = Goal::kUndecided;
    TimePoint since;  // When it got that goal, or lost its state.
    MountRequestPointer request;
    std::optional<MountState> state;  // Set while the pod may use it.
    std::optional<Error> failure;     // Of the last try.
    TimePoint due = TimePoint::max();
    TimePoint tried_at;
    Backoff backoff{500ms, 30s};
  };

  // A step that takes longer, or that cannot begin for longer, is reported.
  static constexpr Duration kQuietWait = 10s;

  // `on_change` is called after each step. Its second argument says whether the outcome is news.
  // `permits` may be null. Each step takes one of them.
  VolumeWorker(const MountContext& context, std::unique_ptr<Mounter> mounter,
               std::shared_ptr<Semaphore> permits,
               std::function<void(const MountRecord&, bool)> on_change);

  void adopt(MountRecord stored);
  void want(MountRecord record, MountRequestPointer request);
  // These three are for a pod that has a mount here.
  void set_goal(const kube::Uid& pod, Goal goal);
  void mount_again(const kube::Uid& pod);
  void maintain_soon(const kube::Uid& pod);
  void retry_those_that_wait();
  // For when the volume's driver has registered anew.
  void retry_all();

  const std::map<kube::Uid, PodMount>& mounts() const { return mounts_; }
  const Mounter& mounter() const { return *mounter_; }
  // Why the mount has not reached its goal. Empty while there is nothing to report yet.
  std::string problem(const PodMount& mount) const;

 private:
  void make_due(PodMount& mount, TimePoint when);
  Task<> run();
  Task<> take_step(PodMount& mount);
  Task<Result<>> mount_for(PodMount& mount);
  Task<Result<>> maintain(PodMount& mount);
  Task<Result<>> unmount_for(PodMount& mount);
  bool is_recorded_for_another(const PodMount& mount) const;

  const MountContext& context_;
  std::unique_ptr<Mounter> mounter_;
  std::shared_ptr<Semaphore> permits_;
  std::function<void(const MountRecord&, bool)> on_change_;
  std::map<kube::Uid, PodMount> mounts_;  // Only run() removes one.
  const PodMount* stepping_ = nullptr;    // The one whose step is under way.
  Wakeup wakeup_;
  Job job_;
};

}  // namespace minion::executor
