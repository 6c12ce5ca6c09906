#include "executor/pods/lifecycle/restart_policy.h"

#include <algorithm>

namespace minion::executor {
namespace {

constexpr Duration kFirstRestartDelay = 10s;
constexpr Duration kLongestRestartDelay = 5min;
constexpr Duration kHealthyRun = 10min;

bool policy_restarts(kube::RestartPolicy policy, const ContainerHistory& history) {
  if (history.is(kube::Container::Role::kSidecar)) return true;
  if (!history.latest->succeeded() || !history.latest->failed_check.empty())
    return policy != kube::RestartPolicy::kNever;
  return policy == kube::RestartPolicy::kAlways && history.is(kube::Container::Role::kMain);
}

// A container that had ended by itself before its image changed does not count.
bool stopped_for_new_image(const PodFacts& facts, const ContainerHistory& history) {
  const kube::ContainerStatus* known = facts.known.find_container(history.spec->name);
  return history.latest->image != history.spec->image &&
         !history.is(kube::Container::Role::kInit) &&
         (known == nullptr || known->state != history.latest->state);
}

bool has_ended_for_good(const PodFacts& facts, const ContainerHistory& history) {
  return history.latest && !history.running() && !decide_restart(facts, history);
}

}  // namespace

std::optional<Restart> decide_restart(const PodFacts& facts, const ContainerHistory& history) {
  if (!history.latest || history.running()) return std::nullopt;
  if (history.is(kube::Container::Role::kEphemeral)) return std::nullopt;
  const Attempt& run = *history.latest;
  const bool wanted = policy_restarts(facts.pod.spec.restart_policy, history);
  if (!wanted && !stopped_for_new_image(facts, history)) return std::nullopt;

  const bool fresh = run.image != history.spec->image ||
                     run.failed_check == ProbeResults::kResize ||
                     run.state.finished - run.state.started >= kHealthyRun;
  const int crashes = fresh ? 0 : std::clamp(run.crashes, 0, 16);
  const Duration delay =
      crashes == 0 ? 0s : std::min(kFirstRestartDelay * (1 << (crashes - 1)), kLongestRestartDelay);
  // An end in the future means that the clock was set back, which must not prolong the wait.
  const WallTime at = run.state.finished > facts.now ? facts.now : run.state.finished + delay;
  return Restart{.delay = delay, .at = at, .crashes = crashes + 1};
}

std::optional<Outcome> decide_outcome(const PodFacts& facts, const PodHistory& history) {
  if (kube::is_terminal(facts.known.phase)) {
    return Outcome{facts.known.phase, facts.known.reason, facts.known.message};
  }
  bool all_ended = true;
  bool all_succeeded = true;
  bool any_ran = false;
  for (const ContainerHistory& container : history.containers) {
    any_ran = any_ran || container.latest;
    if (container.is(kube::Container::Role::kMain)) {
      all_ended = all_ended && has_ended_for_good(facts, container);
      all_succeeded = all_succeeded && container.latest && container.latest->succeeded();
    } else if (has_ended_for_good(facts, container) && !container.latest->succeeded()) {
      all_ended = true;
      all_succeeded = false;
      break;
    }
  }

  if (facts.stop_request && !facts.stop_request->reason.empty()) {
    return Outcome{kube::Phase::kFailed, facts.stop_request->reason, facts.stop_request->message};
  }
  if (const auto deadline = active_deadline(facts); deadline && facts.now >= *deadline) {
    return Outcome{kube::Phase::kFailed, std::string(kDeadlineExceeded),
                   "Pod was active on the node longer than the specified deadline"};
  }
  // A new sandbox would run the init containers again.
  const bool stranded = any_ran && !history.has_sandbox() &&
                        facts.pod.spec.restart_policy == kube::RestartPolicy::kNever;
  if (!facts.stop_request && !all_ended && !stranded) return std::nullopt;
  return Outcome{all_succeeded ? kube::Phase::kSucceeded : kube::Phase::kFailed};
}

bool has_initialised(const ContainerHistory& init) {
  if (!init.latest) return false;
  return init.is(kube::Container::Role::kSidecar) ? init.latest->started : init.latest->succeeded();
}

std::vector<const ContainerHistory*> pending_initialisation(const PodHistory& history) {
  // Containers start in order, so one that has run in this sandbox shows that all before it are
  // done.
  std::vector<const ContainerHistory*> pending;
  for (const ContainerHistory& container : history.containers) {
    const bool began = container.latest && container.latest->in_sandbox;
    if (began) pending.clear();
    if (container.is(kube::Container::Role::kMain)) continue;
    if (!began || !has_initialised(container)) pending.push_back(&container);
  }
  return pending;
}

std::string refusal_for(const PodFacts& facts, std::string_view container) {
  const auto own = facts.ephemeral_refusals.find(container);
  return own != facts.ephemeral_refusals.end() ? own->second : facts.refusal;
}

WallTime start_time(const PodFacts& facts) {
  if (facts.known.start_time) return *facts.known.start_time;
  WallTime earliest = facts.now;
  for (const Container& container : facts.containers) {
    earliest = std::min(earliest, container.created);
  }
  return whole_seconds(earliest);
}

std::optional<WallTime> active_deadline(const PodFacts& facts) {
  if (!facts.pod.spec.active_deadline) return std::nullopt;
  return start_time(facts) + *facts.pod.spec.active_deadline;
}

}  // namespace minion::executor
