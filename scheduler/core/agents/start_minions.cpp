#include "scheduler/core/agents/start_minions.h"

#include <algorithm>

#include "common/contract/bounds.h"
#include "common/contract/names.h"
#include "scheduler/core/agents/cpu_ceilings.h"

namespace minion::scheduler {
namespace {

// A minion that has run for this long resets its agent's backoff.
constexpr Duration kHealthyMinion = 10min;

// Kubernetes puts this on a Node whose Lease has expired.
constexpr std::string_view kSilentNodeTaint = "node.kubernetes.io/unreachable";
// By then a new scheduler has heard of the minion task of an executor that lives.
constexpr Duration kBeforeFirstProbe = 30s;
constexpr Duration kBetweenProbes = 10min;

// Whether one of the pods would fit there on cgroup v1. Only a minion can report the version.
bool needs_cgroup_version(const TrackedAgent& agent, const std::vector<const QueuedPod*>& pods) {
  const NodePointer& node = agent.node();
  if (pods.empty() || agent.executor() || !node || !cpu_request_ceiling(agent) ||
      node->meta.labels.contains(contract::kCgroupVersionLabel)) {
    return false;
  }
  return std::ranges::any_of(pods, [&](const QueuedPod* queued) {
    return queued->demand()->size.requests.cpu < node->allocatable.cpu &&
           queued->pod().matches_node_affinity(*node);
  });
}

}  // namespace

void MinionStarter::run() {
  const TimePoint now = context_.now();
  const std::vector<const QueuedPod*> large_pods = pods_that_need_cgroup_v1();
  driver_search_.run(agents_);
  for (auto& [id, agent] : agents_) {
    if (agent.executor() && agent.executor_changed_at() + kHealthyMinion < now) {
      agent.minion_launches.backoff.reset();
    }
    update_clear_ups(agent);
    probe_if_silent(agent);
    const bool clears_up =
        !agent.executor() && agent.clear_ups.not_before <= now && agents_.may_have_files(agent);
    const bool due = agent.minion_launches.not_before <= now &&
                     (needs_minion(agent) || needs_cgroup_version(agent, large_pods));
    bool wanted =
        (due || clears_up) && !agents_.why_unavailable(agent) && !agent.is_in_maintenance();
    if (const Refusal refusal = wanted ? candidates_.as_idle(agent).refusal : std::nullopt) {
      wanted = false;
      agent.minion_launches.not_before = agent.clear_ups.not_before = now + 1h;
      context_.act(warning_about(agent, "MinionNotStarted", *refusal));
    }
    agents_.set_wants_minion(agent, wanted);
    agent.clear_ups.wanted = wanted && clears_up;
  }
}

void MinionStarter::executor_failed(const mesos::AgentId& agent_id) {
  if (TrackedAgent* agent = agents_.find(agent_id)) agent->clear_ups.left_nothing = false;
}

// Each minion that is started to clear up delays the next, until one lasts or runs a pod.
void MinionStarter::update_clear_ups(TrackedAgent& agent) {
  TrackedAgent::ClearUps& clear_ups = agent.clear_ups;
  const TimePoint now = context_.now();
  // Only a launch takes wants_minion() back between two runs.
  if (clear_ups.wanted && !agent.wants_minion()) {
    clear_ups.not_before = now + clear_ups.backoff.next(context_.random());
  }
  if (!agent.has_working_executor()) return;
  const NodePods::Counts pods = node_pods_.on(agent);
  if (pods.all > pods.finished || agent.executor_changed_at() + kHealthyMinion < now) {
    clear_ups.backoff.reset();
    clear_ups.not_before = now;
  }
}

// If nothing reports on an idle Node, only a launch can show whether its executor is a phantom.
void MinionStarter::probe_if_silent(TrackedAgent& agent) {
  std::optional<TimePoint>& next_probe = agent.minion_launches.next_probe;
  const NodePods::Counts pods = node_pods_.on(agent);
  if (!agent.executor() || pods.all > pods.finished || !agent.node() ||
      !agent.node()->has_taint(kSilentNodeTaint)) {
    return next_probe.reset();
  }
  if (!next_probe) next_probe = context_.now() + kBeforeFirstProbe;
  if (context_.now() < *next_probe || agents_.has_minion_task(agent)) return;
  next_probe = context_.now() + kBetweenProbes;
  agent.minion_launches.replacement_due = true;
}

// An upgrade is over only when the new minion has shown that it works.
bool MinionStarter::needs_minion(const TrackedAgent& agent) const {
  if (!agent.executor() && wants_minions_everywhere(context_.settings(), cache_.services()))
    return true;
  if (agents_.has_minion_task(agent)) return false;
  if (agent.minion_launches.drivers == TrackedAgent::MinionLaunches::Drivers::kAsked) return true;
  if (agent.executor() && agent.minion_launches.replacement_due) return true;
  return agent.is_asked_to_upgrade() && !agent.has_working_executor();
}

// The waiting pods that request more CPU than an executor can have on cgroup v2.
std::vector<const QueuedPod*> MinionStarter::pods_that_need_cgroup_v1() const {
  const Millicpu for_executor = context_.settings().executor.size.cpu;
  std::vector<const QueuedPod*> pods;
  for (const auto& [uid, queued] : queue_) {
    const Result<Demand>& demand = queued.demand();
    if (demand && demand->size.requests.cpu + for_executor > contract::kMostCpuRequestsOnV2) {
      pods.push_back(&queued);
    }
  }
  return pods;
}

}  // namespace minion::scheduler
