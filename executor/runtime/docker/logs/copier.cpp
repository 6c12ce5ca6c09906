#include "executor/runtime/docker/logs/copier.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/base/background.h"
#include "common/base/within.h"
#include "executor/runtime/docker/logs/source.h"
#include "executor/runtime/logs/pod_logs.h"

namespace minion::executor::docker {
namespace {

// What is written meanwhile shares the next round.
constexpr Duration kBetweenCopyRounds = 200ms;
constexpr Duration kBetweenFailedCopies = 2s;
constexpr Duration kLongestLastCopy = 10s;
// A pod's files may go right after its container, and a shipper that polls needs time to read them.
constexpr Duration kTimeForShippers = 1s;

std::string describe_container(const ContainerIdentity& identity) {
  return fmt::format("pod {}/{} ({}): the log of container {}", identity.pod_namespace,
                     identity.pod_name, identity.pod_uid, identity.name);
}

}  // namespace

void LogCopier::start() {
  if (is_on() && !running_.running()) running_ = Job(loop_, run());
}

void LogCopier::follow(const ContainerRecord& record) {
  if (!is_on() || record.is_sandbox() || record.container.state == Container::State::kCreated) {
    return;
  }
  followers_[record.container.id].due = true;
  changed_.notify();
}

std::string LogCopier::problem() const {
  for (const auto& [id, follower] : followers_) {
    if (follower.problem.empty()) continue;
    return fmt::format(
        "containers' logs are not being copied from {} to {}: {}; mend that, or pass another "
        "--pod-logs-dir, or an empty one to do without",
        info_.root_dir, host_.logs.dir, follower.problem);
  }
  return "";
}

CopyOrder LogCopier::order_for(const Instance& owner, const ContainerId& id,
                               const ContainerIdentity& identity) const {
  return {.options = host_.logs,
          .container_dir = fmt::format("{}/containers/{}", info_.root_dir, id),
          .owner = owner,
          .id = id,
          .identity = identity,
          .has_exited = true,
          .needs_disk = host_.owner.instance.under_mesos()};
}

CopyOrder LogCopier::order_for(const ContainerRecord& record) const {
  const Container& container = record.container;
  CopyOrder order = order_for(host_.owner.instance, container.id, container.identity);
  order.has_exited = !record.runs();
  order.siblings.emplace();
  for (const Container& each : cache_.index().of(container.identity.pod_uid)) {
    order.siblings->push_back(each.id);
  }
  return order;
}

Task<> LogCopier::run() {
  auto making =
      in_background(loop_, [options = host_.logs] { return make_top_log_directories(options); });
  const Result<> made = co_await making;
  if (!made)
    failures_.report(fmt::format("preparing for containers' logs: {}", made.error().message));
  for (;;) {
    co_await wait_until_any_is_due();
    const Duration rest = co_await run_round();
    co_await sleep(loop_, rest);
  }
}

// Events are read only here, so those that come during a round or a rest do not wake the loop.
Task<> LogCopier::wait_until_any_is_due() {
  for (;;) {
    read_events();
    TimePoint next = TimePoint::max();
    for (const auto& [id, follower] : followers_) {
      if (follower.due && !follower.finished) next = std::min(next, follower.retry_at);
    }
    if (next <= loop_.now()) co_return;
    if (events_) events_->on_readable([this] { changed_.notify(); });
    if (next == TimePoint::max()) {
      co_await changed_.wait();
    } else {
      co_await changed_.wait_at_most(loop_, next - loop_.now());
    }
    if (events_) events_->on_readable(nullptr);
  }
}

void LogCopier::read_events() {
  std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       inotify_ && (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    inotify_event event{};
    for (const char* at = buffer.data(); at < buffer.data() + size;
         at += sizeof event + event.len) {
      std::memcpy(&event, at, sizeof event);
      for (auto& [id, follower] : followers_) {
        follower.due |= follower.watch == event.wd || (event.mask & IN_Q_OVERFLOW) != 0;
      }
    }
  }
}

// Gives how long to rest. While a log is behind that is the CPU time that the round took, so
// copying takes half of a core at most.
Task<Duration> LogCopier::run_round() {
  const auto permit = co_await thread_.acquire();
  const Duration cpu_before = loop_.cpu_time();
  std::vector<CopyOrder> orders;
  for (auto& [id, follower] : followers_) {
    if (!follower.due || follower.finished || follower.retry_at > loop_.now()) continue;
    orders.push_back(order_for(*cache_.find(id)));
    follower.due = false;
    if (orders.back().has_exited) continue;
    // A log that cannot be watched is still copied, as often as a failure is tried again.
    const Result<> watched = watch(orders.back().container_dir, follower);
    if (!watched) note_failure(follower, watched.error());
  }

  using Outcomes = std::vector<Result<CopyProgress>>;
  auto copying = compute_in_background<Outcomes>(loop_, [orders] {
    Outcomes outcomes;
    for (const CopyOrder& order : orders) outcomes.push_back(copy_some(order, WallClock::now()));
    return outcomes;
  });
  const Result<Outcomes> outcomes = co_await copying;
  bool is_behind = false;
  for (std::size_t i = 0; i < orders.size(); ++i) {
    const Result<CopyProgress> progress = outcomes ? outcomes->at(i) : fail(outcomes.error());
    is_behind |= progress && progress->state == CopyProgress::State::kBehind;
    note(orders[i], progress);
  }
  if (failures_.active() && problem().empty()) failures_.clear();
  co_return is_behind ? loop_.cpu_time() - cpu_before : kBetweenCopyRounds;
}

Result<> LogCopier::watch(const std::string& container_dir, Follower& follower) {
  if (!inotify_) {
    inotify_.reset(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (!inotify_) return fail("inotify is refused; raise fs.inotify.max_user_instances");
    events_.emplace(loop_, inotify_.get());
  }
  for (const auto& path : {fmt::format("{}/{}", container_dir, kLocalLogsName), container_dir}) {
    follower.watch = ::inotify_add_watch(inotify_.get(), path.c_str(), IN_MODIFY | IN_ONESHOT);
    if (follower.watch >= 0) return {};
    if (errno != ENOENT) break;
  }
  if (errno == ENOSPC) return fail("inotify is refused; raise fs.inotify.max_user_watches");
  return fail_errno("cannot watch {}", container_dir);
}

void LogCopier::note(const CopyOrder& order, const Result<CopyProgress>& progress) {
  if (progress && progress->lost_entries) {
    losses_.report(fmt::format("{} has lost lines, which Docker dropped before they were copied",
                               describe_container(order.identity)));
  }
  const auto found = followers_.find(order.id);
  if (found == followers_.end()) return;
  Follower& follower = found->second;
  if (!progress) return note_failure(follower, progress.error());
  if (follower.retry_at <= loop_.now()) follower.problem.clear();
  follower.due |= progress->state != CopyProgress::State::kCaughtUp;
  if (progress->wrote) follower.wrote_at = loop_.now();
}

// The problem names no container if it need not, since a minion on trial must have no problem that
// the one before it did not have, word for word.
void LogCopier::note_failure(Follower& follower, const Error& cause) {
  failures_.report(fmt::format("copying a container's log: {}", cause.message));
  follower.problem = cause.as<std::errc>() ? cause.code.message() : cause.message;
  follower.due = true;
  follower.retry_at = loop_.now() + kBetweenFailedCopies;
}

Task<> LogCopier::finish(ContainerId id) {
  if (!followers_.contains(id)) co_return;
  const CopyOrder order = order_for(*cache_.find(id));
  followers_.at(id).finished = order.has_exited;
  co_await copy_rest(order);
  const auto found = followers_.find(id);
  if (found == followers_.end()) co_return;
  const TimePoint read_by = found->second.wrote_at + kTimeForShippers;
  if (read_by > loop_.now()) co_await sleep(loop_, read_by - loop_.now());
}

Task<> LogCopier::finish_for_dead_minion(HostContainers::Entry container) {
  if (!is_on()) co_return;
  co_await copy_rest(order_for(container.owner.instance, container.id, container.identity));
}

Task<> LogCopier::copy_rest(CopyOrder order) {
  auto copying = within(loop_, kLongestLastCopy, copy_to_end(order));
  const auto copied = co_await copying;
  if (copied && *copied) co_return;
  log::warning("{} may lack its end: {}", describe_container(order.identity),
               copied ? copied->error().message : "copying it took too long");
}

Task<Result<>> LogCopier::copy_to_end(CopyOrder order) {
  for (;;) {
    std::optional permit = co_await thread_.acquire();
    auto copying = compute_in_background<CopyProgress>(
        loop_, [order] { return copy_some(order, WallClock::now()); });
    const Result<CopyProgress> progress = co_await copying;
    permit.reset();
    if (!progress) co_return fail(progress.error());
    note(order, progress);
    if (progress->state == CopyProgress::State::kCaughtUp) co_return Result<>();
    if (progress->state == CopyProgress::State::kHeldBack)
      co_await sleep(loop_, kBetweenCopyRounds);
  }
}

}  // namespace minion::executor::docker
