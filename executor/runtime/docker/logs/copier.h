// Keeps the pods' log files in step with Docker's.
//
// Each container's directory has an inotify watch that fires once, and is set again before each
// turn. So a quiet container costs only that watch, and a busy one costs Docker no events. The
// containers that are due take turns on one thread in the background, which ends with the round.
#pragma once

#include <map>

#include "common/base/semaphore.h"
#include "executor/runtime/docker/cache.h"
#include "executor/runtime/docker/logs/copy.h"
#include "executor/runtime/sweep.h"

namespace minion::executor::docker {

class LogCopier {
 public:
  // All must outlive it.
  LogCopier(Loop& loop, const ContainerCache& cache, const HostSettings& host,
            const api::Info& info)
      : loop_(loop), cache_(cache), host_(host), info_(info) {}

  // Call it once the cache is complete. More calls do nothing.
  void start();
  // The cache's hooks call these.
  void follow(const ContainerRecord& record);
  void forget(const ContainerId& id) { followers_.erase(id); }

  // Each copies the rest of a log, for a container that is about to be removed. What cannot be
  // copied is given up, since a full disk is no reason to leave more on it.
  Task<> finish(ContainerId id);
  Task<> finish_for_dead_minion(HostContainers::Entry container);

  // Why logs are not being copied, with the remedy. Empty while all are.
  std::string problem() const;

 private:
  struct Follower {
    int watch = -1;
    bool due = true;
    bool finished = false;
    TimePoint retry_at = TimePoint::min();
    TimePoint wrote_at = TimePoint::min();
    std::string problem;
  };

  bool is_on() const { return !host_.logs.dir.empty() && !info_.root_dir.empty(); }
  CopyOrder order_for(const Instance& owner, const ContainerId& id,
                      const ContainerIdentity& identity) const;
  CopyOrder order_for(const ContainerRecord& record) const;

  Task<> run();
  Task<> wait_until_any_is_due();
  Task<Duration> run_round();
  void read_events();
  Result<> watch(const std::string& container_dir, Follower& follower);
  void note(const CopyOrder& order, const Result<CopyProgress>& progress);
  void note_failure(Follower& follower, const Error& cause);
  Task<Result<>> copy_to_end(CopyOrder order);
  Task<> copy_rest(CopyOrder order);

  Loop& loop_;
  const ContainerCache& cache_;
  const HostSettings& host_;
  const api::Info& info_;
  std::map<ContainerId, Follower> followers_;
  Fd inotify_;
  std::optional<FdWatch> events_;
  Wakeup changed_;
  Semaphore thread_{1};
  log::ThrottledWarning failures_{"copying containers' logs"};
  log::ThrottledWarning losses_{"keeping up with containers' logs"};
  Job running_;
};

}  // namespace minion::executor::docker
