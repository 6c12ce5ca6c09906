#include "minion/supervisor/supervision.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "common/base/process.h"
#include "common/contract/handover.h"

namespace minion::supervisor {
namespace {

constexpr Duration kFirstDelay = 250ms;

// The last 2 s of the heartbeat timeout are counted from when the supervisor notices the silence.
// If it was frozen together with its children, they then have time to send a heartbeat before they
// are killed.
constexpr Duration kHeartbeatGrace = 2s;

// An ending minion waits only this long for a killed child, which may be stuck in the kernel.
constexpr Duration kLongestWaitAfterKill = 2s;

}  // namespace

Timeouts Timeouts::under_mesos(Duration grace_period) const {
  Timeouts timeouts = *this;
  // A restarted agent gives its executors 2 s to subscribe again.
  timeouts.longest_executor_delay = std::min<Duration>(longest_executor_delay, 1s);
  // This is when the executor aims to be done. Until then, pods that are ending may use Services.
  timeouts.pods_stop_within = std::max<Duration>(grace_period - 2s, grace_period * 3 / 4);
  timeouts.kill_after = (timeouts.pods_stop_within + grace_period) / 2;
  return timeouts;
}

std::string Exit::str() const {
  if (hung) return "stopped sending heartbeats and was killed";
  if (signal == 0) return fmt::format("exited with code {}", code);
  const char* const name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

std::string_view to_string(State state) {
  constexpr std::string_view kNames[] = {"waiting", "starting", "running", "stopping",
                                         "killed",  "failed",   "stopped"};
  return kNames[static_cast<std::size_t>(state)];
}

bool Child::alive() const {
  return state != State::kWaiting && state != State::kFailed && state != State::kStopped;
}

Supervision::Supervision(const Timeouts& timeouts, bool with_proxy, Random& random)
    : timeouts_(timeouts), random_(random) {
  children_.push_back({Role::kExecutor, Backoff(kFirstDelay, timeouts.longest_executor_delay)});
  if (with_proxy) {
    children_.push_back({Role::kProxy, Backoff(kFirstDelay, timeouts.longest_proxy_delay)});
  }
}

Actions Supervision::advance(TimePoint now) {
  Actions actions;
  if (suspended_) return actions;
  for (Child& each : children_) {
    if (ending()) {
      wind_down(each, now, actions);
    } else if (each.deadline <= now) {
      advance_child(each, now, actions);
    }
  }
  return actions;
}

void Supervision::advance_child(Child& child, TimePoint now, Actions& actions) {
  if (child.state == State::kWaiting) {
    start(child, now, actions);
  } else if (!child.overdue) {
    child.overdue = true;
    child.deadline = now + kHeartbeatGrace;
  } else {
    child.hung = true;
    kill(child, now, actions);
  }
}

void Supervision::wind_down(Child& child, TimePoint now, Actions& actions) {
  switch (child.state) {
    case State::kWaiting:
      if (child.role != Role::kExecutor || !pods_may_be_stopping(now)) break;
      child.deadline = std::min(child.deadline, pods_deadline());
      if (now < child.deadline) return;
      // A new executor is started, so that it adopts the pods and stops them.
      start(child, now, actions);
      [[fallthrough]];
    case State::kStarting:
    case State::kRunning:
      child.deadline = pods_deadline();
      if (child.role == Role::kProxy && pods_may_be_stopping(now)) return;
      child.state = State::kStopping;
      child.deadline = *ending_since_ + timeouts_.kill_after;
      actions.push_back({Action::Kind::kTerminate, child.role});
      return;
    case State::kStopping:
      if (child.deadline <= now) kill(child, now, actions);
      return;
    case State::kKilled:
      child.deadline = std::min(child.deadline, now + kLongestWaitAfterKill);
      if (now < child.deadline) return;
      if (child.role == Role::kExecutor) exit_code_ = kExitFailure;
      break;
    case State::kFailed:
    case State::kStopped: break;
  }
  child.state = State::kStopped;
  child.deadline = TimePoint::max();
}

bool Supervision::pods_may_be_stopping(TimePoint now) const {
  return child(Role::kExecutor).state != State::kStopped && now < pods_deadline();
}

void Supervision::start(Child& child, TimePoint now, Actions& actions) const {
  child.state = State::kStarting;
  child.started_at = child.heard_at = now;
  child.deadline = now + timeouts_.heartbeat_timeout - kHeartbeatGrace;
  child.overdue = child.hung = false;
  ++child.starts;
  actions.push_back({Action::Kind::kStart, child.role});
}

void Supervision::kill(Child& child, TimePoint now, Actions& actions) const {
  child.state = State::kKilled;
  child.deadline = ending() ? now + kLongestWaitAfterKill : TimePoint::max();
  actions.push_back({Action::Kind::kKill, child.role});
}

Actions Supervision::heartbeat(Role role, TimePoint now) {
  Child& sender = children_.at(index_of(role));
  sender.heard_at = now;
  if (sender.state == State::kStarting || sender.state == State::kRunning) {
    sender.state = State::kRunning;
    sender.overdue = false;
    sender.deadline = now + timeouts_.heartbeat_timeout - kHeartbeatGrace;
    if (now - sender.started_at >= kHealthyRun) {
      sender.failures = 0;
      sender.backoff.reset();
    }
    executor_has_run_ = executor_has_run_ || role == Role::kExecutor;
  }
  return advance(now);
}

Actions Supervision::exited(Role role, Exit exit, TimePoint now) {
  Child& gone = children_.at(index_of(role));
  const bool is_executor = role == Role::kExecutor;
  if (suspended_ || (is_executor && exit.code == contract::kExitStaged && !ending())) {
    // It has not failed, so its next start is no restart.
    --gone.starts;
    gone.state = State::kWaiting;
    gone.deadline = now;
    return suspend(now);
  }
  const bool pods_need_another = is_executor && executor_has_run_ &&
                                 gone.state == State::kStarting && timeouts_.stopping_ends_pods();
  const bool is_misconfigured = exit.code == kExitMisconfigured && !pods_need_another;
  exit.hung = gone.hung && exit.signal == SIGKILL;
  gone.last_exit = exit;
  gone.state = State::kStopped;
  gone.deadline = TimePoint::max();

  if (is_executor && exit.code == kExitUnfinished) {
    end(kExitFailure, ending() ? *ending_since_ : now);
  } else if (ending()) {
    if (is_executor) exit_code_ = exit_code_on_stop(exit);
    if (is_executor && exit_code_ == kExitFailure && now < pods_deadline()) {
      ++gone.failures;
      schedule_restart(gone, now);
    }
  } else if (is_executor && (exit.code == 0 || is_misconfigured)) {
    end(exit.code, now);
  } else if (is_misconfigured) {
    gone.state = State::kFailed;
  } else if (++gone.failures >= kMostFailuresAtStart && is_executor && !executor_has_run_) {
    end(kExitFailure, now);
  } else {
    schedule_restart(gone, now);
  }
  return advance(now);
}

void Supervision::schedule_restart(Child& child, TimePoint now) {
  child.state = State::kWaiting;
  child.deadline = child.failures == 1 ? now : now + child.backoff.next(random_);
}

int Supervision::exit_code_on_stop(const Exit& exit) const {
  if (exit.code == 0 || exit.code == kExitMisconfigured) return exit.code;
  // Whoever stops the minion may have sent SIGTERM to all of its processes.
  const bool harmless = exit.code == 128 + SIGTERM && !timeouts_.stopping_ends_pods();
  return harmless ? 0 : kExitFailure;
}

Actions Supervision::reload(TimePoint now) {
  if (ending() || suspended_) return advance(now);
  Actions actions;
  for (Child& each : children_) {
    if (each.state == State::kStarting || each.state == State::kRunning) {
      actions.push_back({Action::Kind::kReload, each.role});
    } else if (each.state == State::kFailed || each.state == State::kWaiting) {
      // The operator may have fixed the cause of its failure.
      start(each, now, actions);
    }
  }
  return actions;
}

Actions Supervision::stop(TimePoint now) {
  if (!ending()) {
    const bool pods_abandoned = timeouts_.stopping_ends_pods() && !child(Role::kExecutor).alive();
    end(pods_abandoned ? kExitFailure : 0, now);
  }
  return advance(now);
}

Actions Supervision::suspend(TimePoint now) {
  suspended_ = true;
  Actions actions;
  for (Child& each : children_) {
    if (each.alive() && each.state != State::kKilled) kill(each, now, actions);
  }
  return actions;
}

Actions Supervision::resume(TimePoint now) {
  suspended_ = false;
  return advance(now);
}

void Supervision::end(int exit_code, TimePoint now) {
  ending_since_ = now;
  exit_code_ = exit_code;
}

TimePoint Supervision::deadline() const {
  TimePoint earliest = TimePoint::max();
  if (suspended_) return earliest;
  for (const Child& each : children_) earliest = std::min(earliest, each.deadline);
  return earliest;
}

std::optional<int> Supervision::exit_code() const {
  const auto stopped = [](const Child& each) { return each.state == State::kStopped; };
  if (!ending() || !std::all_of(children_.begin(), children_.end(), stopped)) return std::nullopt;
  return exit_code_;
}

}  // namespace minion::supervisor
