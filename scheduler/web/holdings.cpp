#include "scheduler/web/holdings.h"

#include <algorithm>

#include "scheduler/core/agents/minion_task.h"

namespace minion::scheduler {
namespace {

// Returns the owner's entry in its executor's report, or null.
const contract::OwnerUsage* add_reported(const AgentUsage* report, const kube::Uid& owner,
                                         Holding& holding) {
  if (report == nullptr) return nullptr;
  const TrackedRequest* request = report->request_of(owner);
  if (request != nullptr && !request->granted) holding.wanted = request->extension.size;
  const contract::OwnerUsage* usage = report->usage_of(owner);
  if (usage != nullptr) holding.memory_use = usage->memory_use;
  return usage;
}

struct HoldingSums {
  contract::CpuAndMemory request;
  contract::CpuAndMemory held;
  Bytes memory_use;

  void add(const Holding& holding) {
    request = request + holding.request;
    held = held + holding.held;
    memory_use += holding.memory_use.value_or(Bytes());
  }
};

void add_sums(const std::map<std::string, HoldingSums>& all, const std::string& label,
              Metrics& metrics) {
  const std::string cpu = fmt::format("minion_scheduler_{}_cpu_cores", label);
  const std::string memory = fmt::format("minion_scheduler_{}_memory_bytes", label);
  for (const auto& [name, sums] : all) {
    for (const auto& [state, amount] :
         {std::pair("requested", sums.request.cpu), std::pair("held", sums.held.cpu)}) {
      metrics.add(cpu, "The CPU of the pods that have a task.",
                  static_cast<double>(amount.count) / 1000, {{label, name}, {"state", state}});
    }
    for (const auto& [state, amount] :
         {std::pair("requested", sums.request.memory), std::pair("used", sums.memory_use),
          std::pair("held", sums.held.memory)}) {
      metrics.add(memory, "The memory of the pods that have a task.",
                  static_cast<double>(amount.count), {{label, name}, {"state", state}});
    }
  }
}

}  // namespace

Json Holding::encode() const {
  Json millicpu = Json::object({{"requested", request.cpu.count}, {"held", held.cpu.count}});
  Json memory = Json::object({{"requested", request.memory.count}, {"held", held.memory.count}});
  if (memory_use) memory.set("used", memory_use->count);
  if (wanted && wanted->cpu > Millicpu()) millicpu.set("wanted", wanted->cpu.count);
  if (wanted && wanted->memory > Bytes()) memory.set("wanted", wanted->memory.count);
  return Json::object({{"millicpu", millicpu}, {"memoryBytes", memory}});
}

Holding holding_of_pod(const Core& core, const Pod& pod, const TrackedTask& task) {
  const TrackedAgent* agent = core.agents().find(task.agent());
  const contract::Defaults& defaults = core.settings().defaults;
  const bool capped = agent != nullptr && !agent->info().has_task_limits;
  Holding holding{contract::task_size(pod.spec, capped ? defaults.without_task_limits() : defaults),
                  core.tasks().held_with_extensions(task)};
  // The executor knows the defaults that sized the task, which the flags may no longer give.
  if (const auto* usage = add_reported(core.usage().find(task.agent()), pod.meta.uid, holding)) {
    holding.request = contract::larger(usage->request, {});
  }
  return holding;
}

Holding holding_of_minion(const Core& core, const TrackedAgent& agent) {
  mesos::Amounts own = agent.executor()->resources.total();
  if (core.agents().has_minion_task(agent)) own += minion_task_size();
  Holding holding{{own.cpu, own.memory}, {own.cpu, own.memory}};
  for (const TrackedTask* task : core.tasks().extensions_on(agent.id())) {
    if (task->extension()->owner.empty()) holding.held = holding.held + task->size();
  }
  // An upgrade in place may have brought larger static pods.
  if (const auto* usage = add_reported(core.usage().find(agent.id()), kube::Uid(), holding)) {
    holding.request = contract::larger(usage->request, holding.request);
  }
  return holding;
}

Json encode_extension_totals(const Core& core) {
  std::size_t tasks = 0;
  std::int64_t waiting = 0;
  contract::CpuAndMemory held;
  for (const auto& [id, agent] : core.agents()) {
    tasks += core.tasks().extensions_on(id).size();
    for (const TrackedTask* task : core.tasks().extensions_on(id)) held = held + task->size();
    if (const AgentUsage* report = core.usage().find(id)) {
      waiting += std::ranges::count(report->requests, false, &TrackedRequest::granted);
    }
  }
  return Json::object({{"tasks", tasks},
                       {"millicpu", held.cpu.count},
                       {"memoryBytes", held.memory.count},
                       {"waiting", waiting}});
}

void add_holdings(const Core& core, bool by_namespace, Metrics& metrics) {
  const Settings& settings = core.settings();
  std::map<std::string, HoldingSums> roles;
  std::map<std::string, HoldingSums> namespaces;
  for (const std::string& role : settings.framework_roles) roles[role] = {};
  Bytes largest_excess;
  for (const auto& [uid, tracked] : core.pods()) {
    const TrackedTask* task = core.tasks().find(tracked.task());
    if (task == nullptr) continue;
    const Pod& pod = *tracked.pod();
    const Holding holding = holding_of_pod(core, pod, *task);
    roles[roles_of(pod, settings).value_or(settings.default_pod_roles).front()].add(holding);
    if (by_namespace) namespaces[pod.meta.ns].add(holding);
    largest_excess = std::max(largest_excess, holding.memory_excess());
  }
  add_sums(roles, "role", metrics);
  add_sums(namespaces, "namespace", metrics);
  metrics.add("minion_scheduler_largest_memory_excess_bytes",
              "The most memory that one pod uses or holds above its request.",
              static_cast<double>(largest_excess.count));

  const Json totals = encode_extension_totals(core);
  metrics.add("minion_scheduler_extension_tasks", "Extension tasks that have not ended.",
              totals["tasks"].number());
  metrics.add("minion_scheduler_waiting_extensions",
              "Pods and minions that wait for more from Mesos.", totals["waiting"].number());
  metrics.add("minion_scheduler_extensions_total", "Extension tasks that have started.",
              static_cast<double>(core.activity().extensions));
}

}  // namespace minion::scheduler
