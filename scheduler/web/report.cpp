#include "scheduler/web/report.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/http/url.h"
#include "scheduler/core/sites.h"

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

  bool admits(const PodRecord& record, std::string_view reason = "") const {
    const kube::Meta& meta = record.pod->meta;
    return wanted_.empty() || admits({meta.key(), meta.uid.str(), record.node_name(), reason,
                                      to_string(record.pod->status.phase)});
  }

 private:
  std::string wanted_;
};

// Keeps of `all` only the page, in order, and gives what says which page that is.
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

bool pod_comes_first(const PodRecord* one, const PodRecord* other) {
  const kube::Meta& a = one->pod->meta;
  const kube::Meta& b = other->pod->meta;
  return std::tie(a.ns, a.name) < std::tie(b.ns, b.name);
}

// One word. A site that is "closed" has its reason in why_unavailable().
const char* condition_of(const State& state, const Site& site) {
  if (!site.admitted) return "excluded";
  if (!site.agent.connected) return "disconnected";
  if (!site.unfit.empty()) return "unfit";
  if (why_unavailable(state, site)) return "closed";
  return site.node->cordoned ? "cordoned" : "open";
}

const char* stage_name(const TaskRecord& task) {
  if (task.killing) return "ending";
  switch (task.stage) {
    case TaskRecord::Stage::kPresumed: return "unconfirmed";
    case TaskRecord::Stage::kStaging: return "staging";
    case TaskRecord::Stage::kUnreachable: return "unreachable";
    case TaskRecord::Stage::kStarted: break;
  }
  return "started";
}

struct Totals {
  explicit Totals(const State& state) {
    for (const auto& [id, site] : state.sites) {
      ++agents[condition_of(state, site)];
      if (is_outdated(state, site)) ++outdated;
      if (!site.admitted || !site.agent.connected) continue;
      const mesos::Amounts taken = site.allocated.available_to(state.settings.framework_roles);
      const mesos::Amounts all = site.agent.resources.available_to(state.settings.framework_roles);
      allocated = allocated + contract::CpuAndMemory{taken.cpu, taken.memory};
      offered = offered + contract::CpuAndMemory{all.cpu, all.memory};
    }
  }

  std::map<std::string, int> agents = {{"open", 0},  {"cordoned", 0},     {"closed", 0},
                                       {"unfit", 0}, {"disconnected", 0}, {"excluded", 0}};
  int outdated = 0;
  contract::CpuAndMemory allocated;
  contract::CpuAndMemory offered;
};

// The master's figure is a few seconds old, so it may be less than ours alone.
Json encode_gauge(std::int64_t used, std::int64_t allocated, std::int64_t offered) {
  return Json::object(
      {{"used", used}, {"allocated", std::max(used, allocated)}, {"offered", offered}});
}

std::string first_container_trouble(const Pod& pod) {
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
  const Totals sums(state_);
  Json by_state = Json::object();
  for (const auto& [name, count] : sums.agents) by_state.set(name, count);
  return Json::object({{"agents", state_.sites.size()},
                       {"agentsByState", by_state},
                       {"outdated", sums.outdated},
                       {"unreachable", state_.abandoned_nodes.size()},
                       {"tasks", state_.tasks.size()},
                       {"pending", state_.queue.size()},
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
                       {"steps", Json::array_of(state_.activity.history(now_), encode)}});
}

Json Report::agents(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const Site*> sites;
  for (const auto& [id, site] : state_.sites) {
    if (filter.admits({site.agent.hostname, site.node_name, id.str(), condition_of(state_, site),
                       is_outdated(state_, site) ? "outdated" : ""})) {
      sites.push_back(&site);
    }
  }
  Json page = turn_to_page(sites, selection.agents_from, selection.limit, [](auto* a, auto* b) {
    return std::tie(a->agent.hostname, a->agent.id) < std::tie(b->agent.hostname, b->agent.id);
  });

  std::map<mesos::AgentId, Share> shares;
  for (const Site* site : sites) {
    shares[site->agent.id] = {site->executor ? site->executor->resources.total()
                                             : mesos::Amounts()};
  }
  for (const auto& [id, task] : state_.tasks) {
    Share* share = find_in(shares, task.agent);
    const PodRecord* record = share != nullptr ? find_in(state_.pods, task.pod) : nullptr;
    if (record == nullptr) continue;
    ++share->pods;
    const Demand demand = demand_of(*record->pod, state_.settings).value_or(Demand());
    share->amounts += demand.scalars_on(state_.sites.at(task.agent).agent);
  }
  return page.set("items", Json::array_of(sites, [&](const Site* site) {
                    return describe_agent(*site, shares.at(site->agent.id));
                  }));
}

Json Report::describe_agent(const Site& site, const Share& ours) const {
  const mesos::Roles& roles = state_.settings.framework_roles;
  const mesos::Amounts taken = site.allocated.available_to(roles);
  const mesos::Amounts all = site.agent.resources.available_to(roles);
  return Json::object(
      {{"id", site.agent.id.str()},
       {"hostname", site.agent.hostname},
       {"node", site.node_name},
       {"state", condition_of(state_, site)},
       {"reason", why_unavailable(state_, site).value_or("")},
       {"executor", site.executor ? site.executor->id.str() : ""},
       {"outdated", is_outdated(state_, site)},
       {"pods", ours.pods},
       {"millicpu", encode_gauge(ours.amounts.cpu.count, taken.cpu.count, all.cpu.count)},
       {"memoryBytes",
        encode_gauge(ours.amounts.memory.count, taken.memory.count, all.memory.count)},
       {"sandbox", sandbox_on(&site)}});
}

Json Report::pods(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const PodRecord*> records;
  for (const auto& [uid, record] : state_.pods) {
    if (!record.task.empty() && filter.admits(record)) records.push_back(&record);
  }
  return turn_to_page(records, selection.pods_from, selection.limit, pod_comes_first)
      .set("items", Json::array_of(records, [this](auto* each) { return describe_pod(*each); }));
}

Json Report::pending(const Selection& selection) const {
  const TextFilter filter(selection.filter);
  std::vector<const PodRecord*> records;
  for (const auto& [uid, waiting] : state_.queue) {
    const PodRecord& record = state_.pods.at(uid);
    if (filter.admits(record, waiting.reason)) records.push_back(&record);
  }
  return turn_to_page(records, selection.pending_from, selection.limit, pod_comes_first)
      .set("items", Json::array_of(records, [this](auto* each) { return describe_pod(*each); }));
}

Json Report::why(const std::string& pod_namespace, const std::string& name) const {
  for (const auto& [uid, record] : state_.pods) {
    const kube::Meta& meta = record.pod->meta;
    if (meta.name == name && meta.ns == pod_namespace) return describe_pod(record);
  }
  return {};
}

Json Report::describe_pod(const PodRecord& record) const {
  const Pod& pod = *record.pod;
  Json json = Json::object({{"namespace", pod.meta.ns},
                            {"name", pod.meta.name},
                            {"uid", pod.meta.uid.str()},
                            {"phase", to_string(pod.status.phase)},
                            {"ready", pod.status.ready()},
                            {"node", record.node_name()},
                            {"reason", explain(record)}});
  if (const TaskRecord* task = find_in(state_.tasks, record.task)) {
    json.set("task", record.task.str())
        .set("taskState", stage_name(*task))
        .set("sandbox", sandbox_on(find_in(state_.sites, task->agent)));
  }
  if (const Waiting* waiting = find_in(state_.queue, pod.meta.uid)) {
    json.set("waitingSeconds", (now_ - waiting->since) / 1s);
  }
  return json.set_unless_empty("lastFailure", record.last_failure);
}

std::string Report::explain(const PodRecord& record) const {
  const Pod& pod = *record.pod;
  if (const Waiting* waiting = find_in(state_.queue, pod.meta.uid)) {
    return waiting->reason.empty() ? "it waits for an offer from Mesos" : waiting->reason;
  }
  if (pod.terminating()) return "it is being deleted";
  if (pod.finished()) {
    return "it has ended" + (pod.status.message.empty() ? "" : ": " + pod.status.message);
  }
  if (const TaskRecord* task = find_in(state_.tasks, record.task)) {
    if (task->stage == TaskRecord::Stage::kUnreachable) return "the master has lost its agent";
    if (!pod.bound()) return "its task has been launched, and the minion is starting it";
    if (std::string trouble = first_container_trouble(pod); !trouble.empty()) return trouble;
    if (pod.status.phase == kube::Phase::kPending) return "its node is starting it";
    return pod.status.ready() ? "it runs" : "it runs, and is not ready";
  }
  if (pod.is_mirror()) return "it is a static pod, which needs no task";
  if (pod.bound()) {
    const NodePointer* node = find_in(state_.nodes, pod.spec.node_name);
    if (node == nullptr) return "it is bound to a Node that does not exist";
    if (!is_ours(state_, **node)) return "it is bound to a Node that is not this scheduler's";
  } else if (pod.spec.scheduler_name != state_.settings.scheduler_name) {
    return "its schedulerName is " + pod.spec.scheduler_name + ", so another scheduler places it";
  } else if (pod.gated) {
    return "it waits for its schedulingGates to be removed";
  }
  return state_.subscribed ? "the scheduler is about to look at it"
                           : "the scheduler is not subscribed to Mesos";
}

std::string Report::sandbox_on(const Site* site) const {
  if (site == nullptr || !site->executor || framework_.master_url.empty()) return "";
  return fmt::format("{}/#/agents/{}/frameworks/{}/executors/{}/browse", framework_.master_url,
                     http::escape(site->agent.id.str()), http::escape(framework_.id.str()),
                     http::escape(site->executor->id.str()));
}

void Report::add_to(Metrics& metrics) const {
  const auto add = [&](std::string_view name, std::string_view help, auto value,
                       StringMap labels = {}) {
    metrics.add(fmt::format("minion_scheduler_{}", name), help, static_cast<double>(value),
                std::move(labels));
  };
  const Totals sums(state_);
  const Activity& activity = state_.activity;
  add("subscribed", "Whether it is subscribed to Mesos.", state_.subscribed);
  for (const auto& [name, count] : sums.agents) {
    add("agents", "The agents that the master lists.", count, {{"state", name}});
  }
  add("outdated_nodes", "Nodes whose minion is not the current one.", sums.outdated);
  add("unreachable_nodes", "Nodes whose agent the master lacks.", state_.abandoned_nodes.size());
  add("tasks", "Tasks that have not ended.", state_.tasks.size());
  add("pending_pods", "Pods that wait for a task.", state_.queue.size());
  for (const auto& [kind, amounts] :
       {std::pair("allocated", sums.allocated), std::pair("offered", sums.offered)}) {
    add("cpu_cores", "CPU in the framework's roles.", static_cast<double>(amounts.cpu.count) / 1000,
        {{"state", kind}});
    add("memory_bytes", "Memory in the framework's roles.", amounts.memory.count,
        {{"state", kind}});
  }
  add("subscriptions_total", "Subscriptions to Mesos.", activity.subscriptions);
  add("offers_total", "Offers received.", activity.offers);
  add("launches_total", "Tasks launched.", activity.launches);
  add("failed_launches_total", "Tasks that ended before they started.", activity.failed_launches);
  metrics.add("minion_scheduler_scheduling_duration_seconds",
              "From a pod's entering the queue until its binding.", activity.latencies());
}

}  // namespace minion::scheduler
