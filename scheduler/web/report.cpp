#include "scheduler/web/report.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/http/url.h"
#include "scheduler/web/holdings.h"
#include "scheduler/web/revisions.h"

namespace minion::scheduler {
namespace {

double as_seconds(Duration duration) {
  return static_cast<double>(duration / 1ms) / 1000;
}

class TextFilter {
 public:
  explicit TextFilter(std::string_view text) : wanted_(to_lower(trim(text))) {}

  bool admits(std::initializer_list<std::string_view> texts) const {
    return std::ranges::any_of(texts, [&](std::string_view text) {
      return wanted_.empty() || to_lower(text).find(wanted_) != std::string::npos;
    });
  }

  bool admits(const TrackedPod& tracked, std::string_view reason = "") const {
    const kube::Meta& meta = tracked.pod()->meta;
    return wanted_.empty() || admits({meta.key(), meta.uid.str(), tracked.node_name(), reason,
                                      to_string(tracked.pod()->status.phase)});
  }

 private:
  std::string wanted_;
};

// Reduces `all` to the requested page, in order. Returns the JSON fields that describe the page.
template <class T, class Less>
Json turn_to_page(std::vector<const T*>& all, std::size_t from, std::size_t limit, Less less) {
  const std::size_t matching = all.size();
  from = std::min(from, matching);
  const auto first = all.begin() + static_cast<std::ptrdiff_t>(from);
  const auto last = first + static_cast<std::ptrdiff_t>(std::min(limit, matching - from));
  std::nth_element(all.begin(), first, all.end(), less);
  std::partial_sort(first, last, all.end(), less);
  all = {first, last};
  return Json::object({{"matching", matching}, {"from", from}});
}

bool pod_comes_first(const TrackedPod* one, const TrackedPod* other) {
  const kube::Meta& a = one->pod()->meta;
  const kube::Meta& b = other->pod()->meta;
  return std::tie(a.ns, a.name) < std::tie(b.ns, b.name);
}

// One word. For an agent that is "closed", why_unavailable() gives the reason.
const char* condition_of(const Core& core, const TrackedAgent& agent) {
  if (!agent.is_admitted()) return "excluded";
  if (!agent.info().connected) return "disconnected";
  if (agent.is_unfit()) return "unfit";
  if (core.agents().why_unavailable(agent)) return "closed";
  return agent.node()->cordoned ? "cordoned" : "open";
}

const char* stage_name(const TrackedTask& task) {
  if (task.killing) return "ending";
  switch (task.stage) {
    case TrackedTask::Stage::kUnconfirmed: return "unconfirmed";
    case TrackedTask::Stage::kStaging: return "staging";
    case TrackedTask::Stage::kUnreachable: return "unreachable";
    case TrackedTask::Stage::kStarted: break;
  }
  return "started";
}

struct Totals {
  explicit Totals(const Core& core) {
    for (const auto& [id, task] : core.tasks()) {
      if (task.kind() == TrackedTask::Kind::kPod) ++pod_tasks;
    }
    for (const auto& [id, agent] : core.agents()) {
      ++agents[condition_of(core, agent)];
      if (agent.is_outdated(core.settings())) ++outdated;
      if (!agent.is_admitted() || !agent.info().connected) continue;
      const mesos::Amounts taken = agent.allocated().available_to(core.settings().framework_roles);
      const mesos::Amounts all =
          agent.info().resources.available_to(core.settings().framework_roles);
      allocated = allocated + contract::CpuAndMemory{taken.cpu, taken.memory};
      offered = offered + contract::CpuAndMemory{all.cpu, all.memory};
    }
  }

  std::map<std::string, int> agents = {{"open", 0},  {"cordoned", 0},     {"closed", 0},
                                       {"unfit", 0}, {"disconnected", 0}, {"excluded", 0}};
  int outdated = 0;
  int pod_tasks = 0;
  contract::CpuAndMemory allocated;
  contract::CpuAndMemory offered;
};

// `allocated` comes from the master and is a few seconds old, so it may be less than `used`.
Json encode_gauge(std::int64_t used, std::int64_t allocated, std::int64_t offered) {
  return Json::object(
      {{"used", used}, {"allocated", std::max(used, allocated)}, {"offered", offered}});
}

std::string first_container_problem(const Pod& pod) {
  for (const kube::ContainerStatus& container : pod.status.containers) {
    if (container.state.kind != kube::ContainerState::Kind::kWaiting) continue;
    const std::string& message = container.state.message;
    return fmt::format("the container {} waits: {}{}{}", container.name, container.state.reason,
                       message.empty() ? "" : ": ", message);
  }
  return "";
}

}  // namespace

Json Report::totals() const {
  const Totals sums(core_);
  Json by_state = Json::object();
  for (const auto& [name, count] : sums.agents) by_state.set(name, count);
  return Json::object({{"agents", core_.agents().size()},
                       {"agentsByState", by_state},
                       {"outdated", sums.outdated},
                       {"upgrades", encode_upgrade_totals(core_)},
                       {"unreachable", core_.agents().missing_agents().size()},
                       {"tasks", sums.pod_tasks},
                       {"extensions", encode_extension_totals(core_)},
                       {"pending", core_.queue().size()},
                       {"millicpu", Json::object({{"allocated", sums.allocated.cpu.count},
                                                  {"offered", sums.offered.cpu.count}})},
                       {"memoryBytes", Json::object({{"allocated", sums.allocated.memory.count},
                                                     {"offered", sums.offered.memory.count}})}});
}

Json Report::history() const {
  const auto encode = [](const Activity::Step& step) {
    Json json = Json::object({{"bound", step.bound}});
    if (step.bound == 0) return json;
    return json.set("meanSeconds", as_seconds(step.total_latency / step.bound))
        .set("longestSeconds", as_seconds(step.longest_latency));
  };
  return Json::object({{"stepSeconds", Activity::kStep.count()},
                       {"steps", Json::array_of(core_.activity().history(now_), encode)}});
}

Json Report::agents(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const TrackedAgent*> matching;
  for (const auto& [id, agent] : core_.agents()) {
    if (filter.admits({agent.info().hostname, agent.node_name(), id.str(),
                       condition_of(core_, agent), agent.revision(), upgrade_state_of(core_, agent),
                       agent.is_outdated(core_.settings()) ? "outdated" : ""})) {
      matching.push_back(&agent);
    }
  }
  Json page = turn_to_page(matching, selection.agents_from, selection.limit, [](auto* a, auto* b) {
    return std::tie(a->info().hostname, a->id()) < std::tie(b->info().hostname, b->id());
  });

  std::map<mesos::AgentId, Share> shares;
  for (const TrackedAgent* agent : matching) {
    shares[agent->id()] = {agent->executor() ? agent->executor()->resources.total()
                                             : mesos::Amounts()};
  }
  for (const auto& [id, task] : core_.tasks()) {
    Share* share = find_in(shares, task.agent());
    if (share == nullptr) continue;
    if (task.kind() == TrackedTask::Kind::kPod) ++share->pods;
    share->amounts += {task.size().cpu, task.size().memory};
  }
  return page.set("items", Json::array_of(matching, [&](const TrackedAgent* agent) {
                    return describe_agent(*agent, shares.at(agent->id()));
                  }));
}

Json Report::describe_agent(const TrackedAgent& agent, const Share& ours) const {
  const mesos::Roles& roles = core_.settings().framework_roles;
  const mesos::Amounts taken = agent.allocated().available_to(roles);
  const mesos::Amounts all = agent.info().resources.available_to(roles);
  return Json::object(
      {{"id", agent.id().str()},
       {"hostname", agent.info().hostname},
       {"node", agent.node_name()},
       {"state", condition_of(core_, agent)},
       {"reason", core_.agents().why_unavailable(agent).value_or("")},
       {"executor", agent.executor() ? agent.executor()->id.str() : ""},
       {"outdated", agent.is_outdated(core_.settings())},
       {"revision", agent.revision()},
       {"version", version_on(agent)},
       {"upgrade", encode_upgrade_on(core_, agent)},
       {"pods", ours.pods},
       {"millicpu", encode_gauge(ours.amounts.cpu.count, taken.cpu.count, all.cpu.count)},
       {"memoryBytes",
        encode_gauge(ours.amounts.memory.count, taken.memory.count, all.memory.count)},
       {"minion", agent.executor() ? holding_of_minion(core_, agent).encode() : Json()},
       {"sandbox", sandbox_on(&agent)}});
}

Json Report::pods(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const TrackedPod*> matching;
  for (const auto& [uid, tracked] : core_.pods()) {
    if (tracked.has_task() && filter.admits(tracked)) matching.push_back(&tracked);
  }
  return turn_to_page(matching, selection.pods_from, selection.limit, pod_comes_first)
      .set("items", Json::array_of(matching, [this](auto* each) { return describe_pod(*each); }));
}

Json Report::pending(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const TrackedPod*> matching;
  for (const auto& [uid, queued] : core_.queue()) {
    const TrackedPod& tracked = queued.tracked();
    if (filter.admits(tracked, queued.reason())) matching.push_back(&tracked);
  }
  return turn_to_page(matching, selection.pending_from, selection.limit, pod_comes_first)
      .set("items", Json::array_of(matching, [this](auto* each) { return describe_pod(*each); }));
}

Json Report::upgrades() const {
  return encode_upgrades(core_);
}

Json Report::largest_excesses() const {
  constexpr std::size_t kMostListed = 10;
  std::vector<std::pair<Bytes, const TrackedPod*>> all;
  for (const auto& [uid, tracked] : core_.pods()) {
    const TrackedTask* task = core_.tasks().find(tracked.task());
    if (task == nullptr) continue;
    const Bytes excess = holding_of_pod(core_, *tracked.pod(), *task).memory_excess();
    if (excess > Bytes()) all.emplace_back(excess, &tracked);
  }
  std::ranges::sort(all, [](const auto& one, const auto& other) {
    return one.first != other.first ? one.first > other.first
                                    : pod_comes_first(one.second, other.second);
  });
  all.resize(std::min(all.size(), kMostListed));
  return Json::array_of(all, [this](const auto& each) { return describe_pod(*each.second); });
}

Json Report::why(const std::string& pod_namespace, const std::string& name) const {
  for (const auto& [uid, tracked] : core_.pods()) {
    const kube::Meta& meta = tracked.pod()->meta;
    if (meta.name == name && meta.ns == pod_namespace) return describe_pod(tracked);
  }
  return {};
}

Json Report::describe_pod(const TrackedPod& tracked) const {
  const Pod& pod = *tracked.pod();
  Json json = Json::object({{"namespace", pod.meta.ns},
                            {"name", pod.meta.name},
                            {"uid", pod.meta.uid.str()},
                            {"phase", to_string(pod.status.phase)},
                            {"ready", pod.status.ready()},
                            {"node", tracked.node_name()},
                            {"reason", explain(tracked)}});
  if (const TrackedTask* task = core_.tasks().find(tracked.task())) {
    json.set("task", tracked.task().str())
        .set("resources", holding_of_pod(core_, pod, *task).encode())
        .set("taskState", stage_name(*task))
        .set("sandbox", sandbox_on(core_.agents().find(task->agent())));
  }
  if (const QueuedPod* queued = core_.queue().find(pod.meta.uid)) {
    json.set("waitingSeconds", (now_ - queued->since()) / 1s);
  }
  return json.set_unless_empty("lastFailure", tracked.last_failure);
}

std::string Report::explain(const TrackedPod& tracked) const {
  const Pod& pod = *tracked.pod();
  if (const QueuedPod* queued = core_.queue().find(pod.meta.uid)) {
    return queued->reason().empty() ? "it waits for an offer from Mesos" : queued->reason();
  }
  if (pod.terminating()) return "it is being deleted";
  if (pod.finished()) {
    return "it has ended" + (pod.status.message.empty() ? "" : ": " + pod.status.message);
  }
  if (const TrackedTask* task = core_.tasks().find(tracked.task())) {
    if (task->stage == TrackedTask::Stage::kUnreachable) return "the master has lost its agent";
    if (!pod.bound()) return "its task has been launched, and the minion is starting it";
    if (std::string problem = first_container_problem(pod); !problem.empty()) return problem;
    if (pod.status.phase == kube::Phase::kPending) return "its node is starting it";
    return pod.status.ready() ? "it runs" : "it runs, and is not ready";
  }
  if (pod.is_mirror()) return "it is a static pod, which needs no task";
  if (pod.bound()) {
    const NodePointer& node = core_.cache().find_node(pod.spec.node_name);
    if (!node) return "it is bound to a Node that does not exist";
    if (!core_.cache().is_ours(*node)) return "it is bound to a Node that is not this scheduler's";
  } else if (pod.spec.scheduler_name != core_.settings().scheduler_name) {
    return "its schedulerName is " + pod.spec.scheduler_name + ", so another scheduler places it";
  } else if (pod.gated) {
    return "it waits for its schedulingGates to be removed";
  }
  return core_.is_subscribed() ? "the scheduler is about to look at it"
                               : "the scheduler is not subscribed to Mesos";
}

std::string Report::sandbox_on(const TrackedAgent* agent) const {
  if (agent == nullptr || !agent->executor() || framework_.master_url.empty()) return "";
  return fmt::format("{}/#/agents/{}/frameworks/{}/executors/{}/browse", framework_.master_url,
                     http::escape(agent->id().str()), http::escape(framework_.id.str()),
                     http::escape(agent->executor()->id.str()));
}

void Report::add_to(Metrics& metrics, bool names_namespaces) const {
  const auto add = [&](std::string_view name, std::string_view help, auto value,
                       StringMap labels = {}) {
    metrics.add(fmt::format("minion_scheduler_{}", name), help, static_cast<double>(value),
                std::move(labels));
  };
  const Totals sums(core_);
  const Activity& activity = core_.activity();
  add("subscribed", "Whether it is subscribed to Mesos.", core_.is_subscribed());
  for (const auto& [name, count] : sums.agents) {
    add("agents", "The agents that the master lists.", count, {{"state", name}});
  }
  add("outdated_nodes", "Nodes whose minion is not the current one.", sums.outdated);
  add("unreachable_nodes", "Nodes whose agent the master lacks.",
      core_.agents().missing_agents().size());
  add("tasks", "Pods' tasks that have not ended.", sums.pod_tasks);
  add("pending_pods", "Pods that wait for a task.", core_.queue().size());
  for (const auto& [kind, amounts] :
       {std::pair("allocated", sums.allocated), std::pair("offered", sums.offered)}) {
    add("cpu_cores", "CPU in the framework's roles.", static_cast<double>(amounts.cpu.count) / 1000,
        {{"state", kind}});
    add("memory_bytes", "Memory in the framework's roles.", amounts.memory.count,
        {{"state", kind}});
  }
  add_revisions(core_, metrics);
  add_holdings(core_, names_namespaces, metrics);
  add("subscriptions_total", "Subscriptions to Mesos.", activity.subscriptions);
  add("offers_total", "Offers received.", activity.offers);
  add("launches_total", "Pods' tasks launched.", activity.launches);
  add("failed_launches_total", "Pods' tasks that ended before they started.",
      activity.failed_launches);
  metrics.add("minion_scheduler_scheduling_duration_seconds",
              "From a pod's entering the queue until its binding.", activity.latencies());
}

}  // namespace minion::scheduler
