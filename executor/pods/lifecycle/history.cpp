#include "executor/pods/lifecycle/history.h"

#include <algorithm>

namespace minion::executor {
namespace {

using StateKind = kube::ContainerState::Kind;

// The status is asked first, since the message's file may have gone with the pod's volumes.
std::string message_of(const Container& container, const PodFacts& facts) {
  if (!container.error.empty()) return container.error;
  const kube::ContainerStatus* known = facts.known.find_container(container.identity.name);
  if (known != nullptr && known->state.container_id == status_id(facts, container.id)) {
    return known->state.message;
  }
  const auto found = facts.termination_messages.find(container.id);
  return found != facts.termination_messages.end() ? found->second : "";
}

void apply_probe_results(const kube::Checks& checks, const PodFacts& facts, Attempt& run) {
  const auto found = facts.probe_results.find(run.id);
  const ProbeResults probe_results =
      found != facts.probe_results.end() ? found->second : ProbeResults();
  run.failed_check = probe_results.failed;
  run.in_post_start = run.running() && checks.post_start && !probe_results.post_started;
  run.started =
      run.running() && !run.in_post_start && (!checks.startup || probe_results.started_up);
  run.ready = run.started && run.in_sandbox && (!checks.readiness || probe_results.ready);
}

// What a kubelet reports for every failed start, whatever the runtime's own code is.
constexpr int kStartErrorCode = 128;

kube::ContainerState state_of(const Container& container, const PodFacts& facts) {
  if (container.state == Container::State::kRunning) {
    return {.kind = StateKind::kRunning, .started = whole_seconds(container.started)};
  }
  const char* reason = !container.error.empty()   ? "StartError"
                       : container.oom_killed     ? "OOMKilled"
                       : container.exit_code == 0 ? "Completed"
                                                  : "Error";
  // A container whose start failed has only the time at which it was made.
  return {.kind = StateKind::kTerminated,
          .reason = reason,
          .message = message_of(container, facts),
          .exit_code = container.error.empty() ? container.exit_code : kStartErrorCode,
          .started = whole_seconds(std::max(container.started, container.created)),
          .finished = whole_seconds(std::max(container.finished, container.created)),
          .container_id = status_id(facts, container.id)};
}

// How the attempt that a status describes ended, for a container that is known to be gone.
kube::ContainerState ending_of(const kube::ContainerStatus& known, WallTime now) {
  if (known.state.kind == StateKind::kTerminated) return known.state;
  if (known.state.kind == StateKind::kWaiting && known.last_state) return *known.last_state;
  return {.kind = StateKind::kTerminated,
          .reason = "ContainerStatusUnknown",
          .message = "The container runtime no longer has the container",
          .exit_code = 137,
          .started = known.state.started,
          .finished = whole_seconds(now),
          .container_id = known.container_id};
}

// The containers of that name, newest first.
std::vector<const Container*> attempts_of(const PodFacts& facts, std::string_view name) {
  std::vector<const Container*> found;
  for (const Container& container : facts.containers) {
    if (container.identity.name == name) found.push_back(&container);
  }
  std::sort(found.begin(), found.end(), [](const Container* a, const Container* b) {
    return a->identity.attempt > b->identity.attempt;
  });
  return found;
}

ContainerHistory history_of(const kube::Container& spec, const PodFacts& facts,
                            const Container* sandbox) {
  ContainerHistory history{.spec = &spec};
  for (const Container* container : attempts_of(facts, spec.name)) {
    const ContainerIdentity& identity = container->identity;
    if (container->state == Container::State::kCreated) {
      if (!history.latest) history.unstarted = container;
    } else if (!history.latest) {
      history.latest = Attempt{.id = container->id,
                               .attempt = identity.attempt,
                               .crashes = identity.crashes,
                               .in_sandbox = sandbox != nullptr && identity.sandbox == sandbox->id,
                               .image = identity.image,
                               .image_id = container->image_id,
                               .state = state_of(*container, facts),
                               .limits = container->limits,
                               .user = container->user};
      apply_probe_results(spec.checks, facts, *history.latest);
    } else if (!history.before) {
      history.before = state_of(*container, facts);
    }
  }

  const kube::ContainerStatus* known = facts.known.find_container(spec.name);
  const std::string scheme = status_id(facts, ContainerId());
  if (known == nullptr || !known->container_id.starts_with(scheme)) return history;
  if (!history.latest || history.latest->attempt < known->restart_count) {
    const kube::ContainerState ending = ending_of(*known, facts.now);
    history.before = history.latest ? std::optional(history.latest->state) : std::nullopt;
    history.latest = Attempt{
        .id = ContainerId(known->container_id.substr(scheme.size())),
        .attempt = known->restart_count,
        .in_sandbox = sandbox != nullptr && ending.started >= whole_seconds(sandbox->created),
        .image = known->image,
        .image_id = known->image_id,
        .state = ending,
        .user = known->user};
  }
  if (!history.before) {
    if (history.latest->attempt > known->restart_count) {
      history.before = ending_of(*known, facts.now);
    } else if (known->state.kind != StateKind::kWaiting) {
      history.before = known->last_state;
    }
  }
  return history;
}

}  // namespace

PodHistory::PodHistory(const PodFacts& facts) {
  if (const auto sandboxes = attempts_of(facts, kSandboxName); !sandboxes.empty())
    sandbox = sandboxes.front();
  for (const kube::Container& spec : facts.pod.spec.containers) {
    containers.push_back(history_of(spec, facts, has_sandbox() ? sandbox : nullptr));
  }
  for (const kube::Container& spec : facts.pod.spec.ephemeral_containers) {
    ephemeral.push_back(history_of(spec, facts, has_sandbox() ? sandbox : nullptr));
  }
}

std::string status_id(const PodFacts& facts, const ContainerId& id) {
  return fmt::format("{}://{}", facts.runtime_name, id);
}

WallTime whole_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time);
}

}  // namespace minion::executor
