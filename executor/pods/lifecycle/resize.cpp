#include "executor/pods/lifecycle/resize.h"

#include <algorithm>

#include "executor/resources/limits.h"

namespace minion::executor {
namespace {

template <class T>
std::optional<T> looser(std::optional<T> a, std::optional<T> b) {
  return a && b ? std::max(a, b) : std::nullopt;
}

bool restarts_for_resize(const ContainerHistory& container) {
  return container.running() && container.latest->failed_check == ProbeResults::kResize;
}

// A pod that is known only by its labels has no spec. A static pod's spec never changes, but an
// upgrade in place may change the defaults that size it.
bool can_be_resized(const PodFacts& facts, const PodHistory& history) {
  return !facts.resize.awaits_room && history.has_sandbox() && !history.containers.empty();
}

}  // namespace

std::optional<ResizeStep> next_resize_step(const PodFacts& facts, const PodHistory& history) {
  if (!can_be_resized(facts, history)) return std::nullopt;
  const Container& sandbox = *history.sandbox;
  const ContainerLimits wanted = limits_of(facts.pod.spec, facts.defaults);
  const ContainerLimits raised{wanted.cpu_request, looser(wanted.cpu, sandbox.limits.cpu),
                               looser(wanted.memory, sandbox.limits.memory)};
  if (raised != sandbox.limits) return ResizeStep{sandbox.id, sandbox.identity.name, raised};

  for (const ContainerHistory& container : history.containers) {
    if (!container.running() || !container.latest->failed_check.empty()) continue;
    const ContainerLimits limits = limits_of(facts.pod.spec, *container.spec, facts.defaults);
    if (limits != container.latest->limits) {
      return ResizeStep{container.latest->id, container.spec->name, limits};
    }
  }
  if (wanted == sandbox.limits || std::ranges::any_of(history.containers, restarts_for_resize)) {
    return std::nullopt;
  }
  return ResizeStep{sandbox.id, sandbox.identity.name, wanted};
}

bool is_resizing(const PodFacts& facts, const PodHistory& history) {
  const auto has_old_limits = [&](const ContainerHistory& container) {
    return !facts.is_static && container.running() &&
           container.latest->limits != limits_of(facts.pod.spec, *container.spec, facts.defaults);
  };
  return next_resize_step(facts, history) ||
         std::ranges::any_of(history.containers, restarts_for_resize) ||
         std::ranges::any_of(history.containers, has_old_limits);
}

bool needs_restart(const kube::Container& before, const kube::Container& after) {
  const auto differs = [&](auto field) {
    return before.requests.*field != after.requests.*field ||
           before.limits.*field != after.limits.*field;
  };
  return (after.resize_policy.restart_for_cpu && differs(&kube::ResourceList::cpu)) ||
         (after.resize_policy.restart_for_memory && differs(&kube::ResourceList::memory));
}

kube::ResourceRequirements actual_resources(const PodFacts& facts,
                                            const ContainerHistory& container) {
  kube::ResourceRequirements actual{container.spec->requests, container.spec->limits};
  if (facts.is_static || !container.running()) return actual;
  const ContainerLimits allocated = limits_of(facts.pod.spec, *container.spec, facts.defaults);
  const ContainerLimits& in_force = container.latest->limits;
  if (in_force.cpu_request != allocated.cpu_request) {
    actual.requests.cpu = in_force.cpu_request;
    if (in_force.cpu_request == Millicpu()) actual.requests.cpu.reset();
  }
  if (in_force.cpu != allocated.cpu) actual.limits.cpu = in_force.cpu;
  if (in_force.memory != allocated.memory) actual.limits.memory = in_force.memory;

  // The runtime knows nothing of a memory request, so the last one stands until the rest follows.
  const kube::ContainerStatus* known = facts.known.find_container(container.spec->name);
  if ((in_force != allocated || restarts_for_resize(container)) && known != nullptr &&
      known->resources) {
    actual.requests.memory = known->resources->requests.memory;
  }
  return actual;
}

}  // namespace minion::executor
