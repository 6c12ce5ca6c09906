#include "executor/volumes/manager/volume_worker.h"

#include "common/base/background.h"
#include "executor/node/pod_events.h"

namespace minion::executor {
namespace {

// About as often as a kubelet syncs a pod. A node may read a claim, but not watch it.
constexpr Duration kBetweenMaintenance = 1min;
constexpr Duration kLeastBetweenMaintenance = 2s;

}  // namespace

VolumeWorker::VolumeWorker(const MountContext& context, std::unique_ptr<Mounter> mounter,
                           std::shared_ptr<Semaphore> permits,
                           std::function<void(const MountRecord&, bool)> on_change)
    : context_(context),
      mounter_(std::move(mounter)),
      permits_(std::move(permits)),
      on_change_(std::move(on_change)),
      job_(context.loop, run()) {}

void VolumeWorker::adopt(MountRecord stored) {
  PodMount& mount = mounts_[stored.pod];
  mount.state = load_mount_state(context_.instance, stored);
  mount.record = std::move(stored);
  mount.is_recorded = true;
}

void VolumeWorker::want(MountRecord record, MountRequestPointer request) {
  PodMount& mount = mounts_.try_emplace(record.pod, PodMount{record}).first->second;
  mount.request = std::move(request);
  set_goal(record.pod, Goal::kMounted);
}

void VolumeWorker::set_goal(const kube::Uid& pod, Goal goal) {
  PodMount& mount = mounts_.at(pod);
  if (std::exchange(mount.goal, goal) == goal) return;
  if (goal != Goal::kMounted) {
    if (stepping_ == &mount) mounter_->set_abandoned(true);
    mount.request = nullptr;
    mount.state.reset();
    remove_mount_state(context_.instance, mount.record);
  }
  mount.since = context_.loop.now();
  mount.failure.reset();
  mount.backoff.reset();
  make_due(mount, mount.since);
}

void VolumeWorker::mount_again(const kube::Uid& pod) {
  PodMount& mount = mounts_.at(pod);
  if (!std::exchange(mount.state, std::nullopt)) return;
  remove_mount_state(context_.instance, mount.record);
  mounter_->doubt();
  mount.since = context_.loop.now();
  mount.failure.reset();
  make_due(mount, mount.since);
}

void VolumeWorker::maintain_soon(const kube::Uid& pod) {
  PodMount& mount = mounts_.at(pod);
  if (mount.state && mount.request) make_due(mount, mount.tried_at + kLeastBetweenMaintenance);
}

// A step that is under way may be about to wait for what has just come.
void VolumeWorker::retry_those_that_wait() {
  for (auto& [pod, mount] : mounts_) {
    const bool waits = mount.failure && mount.failure->is(MountError::kWaiting);
    if (waits || (!mount.state && stepping_ == &mount)) make_due(mount, context_.loop.now());
  }
}

void VolumeWorker::retry_all() {
  for (auto& [pod, mount] : mounts_) {
    if (!mount.failure && mount.state) continue;
    mount.backoff.reset();
    make_due(mount, context_.loop.now());
  }
}

void VolumeWorker::make_due(PodMount& mount, TimePoint when) {
  mount.due = std::min(mount.due, when);
  wakeup_.notify();
}

std::string VolumeWorker::problem(const PodMount& mount) const {
  const TimePoint quiet_since = context_.loop.now() - kQuietWait;
  const std::optional<Error>& failure = mount.failure;
  if (stepping_ != nullptr && (failure ? stepping_->tried_at : mount.since) <= quiet_since) {
    return "still waiting for " + mounter_->activity();
  }
  if (!failure) return "";
  if (!failure->is(MountError::kWaiting)) return failure->message;
  return mount.since <= quiet_since ? "still waiting for " + failure->message : "";
}

Task<> VolumeWorker::run() {
  for (;;) {
    const auto due_of = [](const auto& entry) { return entry.second.due; };
    const auto next = std::ranges::min_element(mounts_, {}, due_of);
    const TimePoint due = next != mounts_.end() ? next->second.due : TimePoint::max();
    if (due == TimePoint::max()) {
      co_await wakeup_.wait();
    } else if (const Duration left = due - context_.loop.now(); left > 0s) {
      co_await wakeup_.wait_at_most(context_.loop, left);
    } else {
      co_await take_step(next->second);
    }
  }
}

Task<> VolumeWorker::take_step(PodMount& mount) {
  stepping_ = &mount;
  mount.tried_at = context_.loop.now();
  std::optional<Semaphore::Permit> permit;
  if (permits_) {
    auto acquired = co_await permits_->acquire();
    permit.emplace(std::move(acquired));
  }
  mount.due = TimePoint::max();
  mounter_->set_abandoned(false);
  const Goal goal = mount.goal;
  const bool was_usable = mount.state.has_value();
  Result<> done;
  if (goal == Goal::kUnmounted) done = co_await unmount_for(mount);
  if (goal == Goal::kMounted && was_usable) done = co_await maintain(mount);
  if (goal == Goal::kMounted && !was_usable) done = co_await mount_for(mount);
  stepping_ = nullptr;

  const MountRecord record = mount.record;
  if (mount.goal != goal) co_return on_change_(record, false);
  if (done && goal == Goal::kUnmounted) {
    mounts_.erase(record.pod);
    co_return on_change_(record, true);
  }
  const std::optional<Error> before =
      std::exchange(mount.failure, done ? std::nullopt : std::optional(done.error()));
  if (done) {
    mount.backoff.reset();
  } else {
    Random random = context_.loop.make_random();
    make_due(mount, context_.loop.now() + mount.backoff.next(random));
  }
  // While a pod waits to start, it reports its own problems.
  const std::string trouble = problem(mount);
  if (!trouble.empty() && goal == Goal::kUnmounted) {
    record_pod_warning(
        context_.api, record.pod_reference(), "FailedUnmount",
        fmt::format("UnmountVolume.TearDown failed for volume \"{}\" : {}", record.name, trouble));
  } else if (!trouble.empty() && was_usable && !done.error().is(MountError::kWaiting)) {
    record_pod_warning(
        context_.api, record.pod_reference(), "FailedMount",
        fmt::format("MountVolume.SetUp failed for volume \"{}\" : {}", record.name, trouble));
  }
  if (!was_usable) on_change_(record, before != mount.failure || mount.state.has_value());
}

bool VolumeWorker::is_recorded_for_another(const PodMount& mount) const {
  return std::ranges::any_of(mounts_, [&](const auto& entry) {
    return &entry.second != &mount && entry.second.is_recorded;
  });
}

Task<Result<>> VolumeWorker::mount_for(PodMount& mount) {
  const MountRequestPointer request = mount.request;
  Result<> done;
  if (!mount.is_recorded) {
    const bool is_first = !is_recorded_for_another(mount);
    if (!is_first && request->volume.has_access_mode("ReadWriteOncePod")) {
      co_return waiting_for("another pod to give up the volume, which is ReadWriteOncePod");
    }
    done = co_await mounter_->plan(mount.record, is_first);
  }
  if (done) done = co_await mounter_->check_ready(mount.record);
  if (!done || mount.goal != Goal::kMounted) co_return done;
  if (!mount.is_recorded) {
    auto writing = in_background(
        context_.loop, [folder = storage_dir_of(context_.instance), record = mount.record] {
          return write_mount_record(folder, record);
        });
    done = co_await writing;
    if (!done) co_return done;
    mount.is_recorded = true;
  }
  const Result<MountState> state = co_await mounter_->mount(mount.record, request);
  if (!state) co_return fail(state.error());
  if (mount.goal != Goal::kMounted) co_return Result<>();
  mount.state = *state;
  save_mount_state(context_.instance, mount.record, *state);
  // A wake-up that came meanwhile was meant for the mount.
  mount.due = next_multiple(kBetweenMaintenance, context_.loop.now());
  co_return Result<>();
}

Task<Result<>> VolumeWorker::maintain(PodMount& mount) {
  const Result<bool> again = co_await mounter_->maintain(mount.record, mount.request, *mount.state);
  if (!again) co_return fail(again.error());
  if (*again) make_due(mount, next_multiple(kBetweenMaintenance, context_.loop.now()));
  co_return Result<>();
}

Task<Result<>> VolumeWorker::unmount_for(PodMount& mount) {
  if (mount.is_recorded) {
    const Result<> done = co_await mounter_->unmount(mount.record, !is_recorded_for_another(mount));
    if (!done) co_return done;
  }
  // A write that failed may have left the file all the same.
  const Result<> removed = remove_mount_record(storage_dir_of(context_.instance), mount.record);
  if (!removed && mount.is_recorded) co_return removed;
  mount.is_recorded = false;
  retry_those_that_wait();
  co_return Result<>();
}

}  // namespace minion::executor
