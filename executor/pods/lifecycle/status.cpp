#include "executor/pods/lifecycle/status.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/contract/names.h"
#include "executor/pods/lifecycle/resize.h"
#include "executor/pods/lifecycle/restart_policy.h"

namespace minion::executor {
namespace {

kube::ContainerStatus::List list_of(const ContainerHistory& container) {
  using List = kube::ContainerStatus::List;
  if (container.is(kube::Container::Role::kEphemeral)) return List::kEphemeral;
  return container.is(kube::Container::Role::kMain) ? List::kMain : List::kInit;
}

kube::VolumeMountStatus mount_status(const kube::VolumeMount& mount, bool can_be_recursive) {
  return {mount.name, mount.spelled_path.empty() ? mount.mount_path : mount.spelled_path,
          mount.read_only, mount.wants_recursive_read_only() && can_be_recursive};
}

class Describer {
 public:
  explicit Describer(const PodFacts& facts)
      : facts_(facts), history_(facts), outcome_(decide_outcome(facts, history_)) {}

  kube::PodStatus describe() {
    if (!facts_.is_static) status_.observed_generation = facts_.pod.meta.generation;
    status_.host_ip = facts_.host_ip;
    status_.pod_ip = facts_.pod.spec.host_network ? facts_.host_ip
                     : history_.has_sandbox()     ? history_.sandbox->ip
                                                  : facts_.known.pod_ip;
    status_.start_time = start_time(facts_);
    set_phase();
    for (const ContainerHistory& container : history_.containers) {
      status_.containers.push_back(container_status(container));
    }
    for (const ContainerHistory& container : history_.ephemeral) {
      status_.containers.push_back(container_status(container));
    }
    add_conditions();
    return status_;
  }

 private:
  void set_phase() {
    const bool quiet =
        std::none_of(facts_.containers.begin(), facts_.containers.end(), [](const Container& c) {
          return c.state == Container::State::kRunning || c.identity.is_sandbox();
        });
    if (outcome_ && (quiet || kube::is_terminal(facts_.known.phase))) {
      status_.phase = outcome_->phase;
      status_.reason = outcome_->reason;
      status_.message = outcome_->message;
      return;
    }
    if (!facts_.refusal.empty()) {
      status_.reason = kube::kUnsupported;
      status_.message = facts_.refusal;
    }
    if (std::all_of(history_.containers.begin(), history_.containers.end(),
                    [](const ContainerHistory& container) {
                      return container.latest &&
                             !(container.latest->in_post_start && container.latest->attempt == 0);
                    })) {
      status_.phase = kube::Phase::kRunning;
    }
  }

  kube::ContainerStatus container_status(const ContainerHistory& container) const {
    const bool is_plain_init = container.is(kube::Container::Role::kInit);
    kube::ContainerStatus status{
        .name = container.spec->name, .list = list_of(container), .image = container.spec->image};
    if (!facts_.resize.awaits_room && !container.is(kube::Container::Role::kEphemeral)) {
      status.allocated = container.spec->requests;
      status.resources = actual_resources(facts_, container);
    }
    status.mounts.reserve(container.spec->mounts.size());
    for (const kube::VolumeMount& mount : container.spec->mounts) {
      status.mounts.push_back(mount_status(mount, facts_.has_recursive_read_only));
    }
    const std::optional<kube::ContainerState> waiting = why_waiting(container);
    if (const std::optional<Attempt>& run = container.latest) {
      status.state = waiting.value_or(run->state);
      status.last_state = waiting && !run->running() ? run->state : container.before;
      status.started = run->started;
      status.ready = is_plain_init ? run->succeeded()
                                   : run->ready && !container.is(kube::Container::Role::kEphemeral);
      status.restart_count = run->attempt;
      status.image = run->image;
      status.image_id = run->image_id;
      status.user = run->user;
      status.container_id = status_id(facts_, run->id);
    } else if (kube::is_terminal(status_.phase) && facts_.stop_request) {
      status.state = {.kind = kube::ContainerState::Kind::kTerminated,
                      .reason = "ContainerStatusUnknown",
                      .message = "The pod was ended before the container started",
                      .exit_code = 137};
    } else {
      const bool has_init = !history_.containers.front().is(kube::Container::Role::kMain);
      status.state = waiting.value_or(
          kube::ContainerState{.reason = has_init ? "PodInitializing" : "ContainerCreating"});
    }
    return status;
  }

  std::optional<kube::ContainerState> why_waiting(const ContainerHistory& container) const {
    if (container.running() && container.latest->in_post_start) {
      return kube::ContainerState{.reason = "ContainerCreating"};
    }
    if (outcome_ || container.running()) return std::nullopt;
    const bool new_ephemeral = container.is(kube::Container::Role::kEphemeral) && !container.latest;
    const std::optional<Restart> restart = decide_restart(facts_, container);
    const std::string refusal = refusal_for(facts_, container.spec->name);
    if (!refusal.empty() && (restart || !container.latest)) {
      return kube::ContainerState{.reason = std::string(kube::kUnsupported), .message = refusal};
    }
    const auto failed_start = facts_.failed_starts.find(container.spec->name);
    if (failed_start != facts_.failed_starts.end() && !failed_start->second.reason.empty()) {
      return kube::ContainerState{.reason = failed_start->second.reason,
                                  .message = failed_start->second.message};
    }
    if (new_ephemeral) return ephemeral_waiting(container);
    if (!restart) return std::nullopt;
    if (restart->delay > 0s) {
      const kube::Meta& pod = facts_.pod.meta;
      return kube::ContainerState{
          .reason = std::string(kCrashLoopBackOff),
          .message = fmt::format("back-off {} restarting failed container={} pod={}_{}({})",
                                 format_duration(restart->delay), container.spec->name, pod.name,
                                 pod.ns, pod.uid)};
    }
    // It is about to restart. If it were shown as terminated, a new executor would think that it
    // had ended before its image changed, or the API server would take it for done and let it run
    // no more.
    const bool seems_done = container.latest->succeeded() &&
                            !container.is(kube::Container::Role::kSidecar) &&
                            facts_.pod.spec.restart_policy != kube::RestartPolicy::kAlways;
    if (seems_done || container.latest->image != container.spec->image) {
      return kube::ContainerState{.reason = "ContainerCreating"};
    }
    return std::nullopt;
  }

  kube::ContainerState ephemeral_waiting(const ContainerHistory& container) const {
    kube::ContainerState state{.reason = "ContainerCreating"};
    for (const ContainerHistory& other : history_.containers) {
      if (other.spec->name != container.spec->target || other.running()) continue;
      state.message = fmt::format("Its target, container {}, is not running", other.spec->name);
    }
    return state;
  }

  std::vector<std::string> closed_gates() const {
    std::vector<std::string> messages;
    for (const std::string& gate : facts_.pod.spec.readiness_gates) {
      const kube::Condition* condition = facts_.pod.status.find_condition(gate);
      if (condition == nullptr) {
        messages.push_back(fmt::format(
            "corresponding condition of pod readiness gate \"{}\" does not exist.", gate));
      } else if (!condition->holds) {
        messages.push_back(fmt::format(
            "the status of pod readiness gate \"{}\" is not \"True\", but False", gate));
      }
    }
    return messages;
  }

  void add_conditions() {
    const bool succeeded = status_.phase == kube::Phase::kSucceeded;
    add_condition("PodReadyToStartContainers", history_.has_sandbox());

    std::vector<std::string> incomplete;
    for (const ContainerHistory& container : history_.containers) {
      if (!container.is(kube::Container::Role::kMain) && !has_initialised(container)) {
        incomplete.push_back(container.spec->name);
      }
    }
    const kube::Condition* was = facts_.known.find_condition("Initialized");
    if (incomplete.empty() || (was != nullptr && was->holds) || history_.containers.back().latest) {
      add_condition("Initialized", true, succeeded ? "PodCompleted" : "");
    } else {
      add_condition("Initialized", false, "ContainersNotInitialized",
                    fmt::format("containers with incomplete status: [{}]", join(incomplete, " ")));
    }

    std::vector<std::string> unready;
    for (std::size_t i = 0; i < history_.containers.size(); ++i) {
      if (!history_.containers[i].is(kube::Container::Role::kInit) &&
          !status_.containers[i].ready) {
        unready.push_back(status_.containers[i].name);
      }
    }
    const std::vector<std::string> gates = closed_gates();
    for (const std::string type : {"Ready", "ContainersReady"}) {
      if (kube::is_terminal(status_.phase)) {
        add_condition(type, false, succeeded ? "PodCompleted" : "PodFailed");
      } else if (type == "Ready" && facts_.agent_unreachable) {
        add_condition(type, false, contract::kUnreachableReason, contract::kUnreachableMessage);
      } else if (!unready.empty()) {
        add_condition(type, false, "ContainersNotReady",
                      fmt::format("containers with unready status: [{}]", join(unready, " ")));
      } else if (type == "Ready" && !gates.empty()) {
        add_condition(type, false, "ReadinessGatesNotReady", join(gates, ", "));
      } else {
        add_condition(type, true);
      }
    }
    add_condition("PodScheduled", true);
    // A Job's podFailurePolicy uses this condition to tell the node's fault from the pod's.
    const bool disrupted = facts_.stop_request && facts_.stop_request->is_disruption;
    if (outcome_ && (outcome_->reason == kNodeShutDown || disrupted)) {
      add_condition("DisruptionTarget", true, "TerminationByKubelet",
                    disrupted ? facts_.stop_request->message : outcome_->message);
    }
    if (!outcome_) add_resize_conditions();
  }

  void add_resize_conditions() {
    const ResizeState& resize = facts_.resize;
    if (resize.pending) {
      add_condition(std::string(kube::kResizePending), true, std::string(resize.pending->reason()),
                    resize.pending->message);
    }
    if (!is_resizing(facts_, history_)) return;
    add_condition(std::string(kube::kResizeInProgress), true, resize.error.empty() ? "" : "Error",
                  resize.error);
    // The resize in progress is then an earlier one than the spec's.
    const kube::Condition* was = facts_.known.find_condition(kube::kResizeInProgress);
    if (resize.pending && was != nullptr) {
      status_.conditions.back().observed_generation = was->observed_generation;
    }
  }

  void add_condition(std::string type, bool holds, std::string reason = "",
                     std::string message = "") {
    const kube::Condition* was = facts_.known.find_condition(type);
    const WallTime since =
        was != nullptr && was->holds == holds ? was->since : whole_seconds(facts_.now);
    status_.conditions.push_back({std::move(type), holds, std::move(reason), std::move(message),
                                  since, status_.observed_generation});
  }

  const PodFacts& facts_;
  const PodHistory history_;
  const std::optional<Outcome> outcome_;
  kube::PodStatus status_;
};

}  // namespace

kube::PodStatus describe_pod(const PodFacts& facts) {
  return Describer(facts).describe();
}

}  // namespace minion::executor
