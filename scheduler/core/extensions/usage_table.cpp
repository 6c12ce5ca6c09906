#include "scheduler/core/extensions/usage_table.h"

#include <algorithm>
#include <cctype>

#include "common/contract/bounds.h"
#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {
namespace {

// Two reports in a row may be lost.
constexpr Duration kRequestLifetime = 3 * contract::kRequestInterval + 1s;
constexpr Duration kUsageLifetime = 3 * contract::kUsageInterval + 1s;

// A REVIVE brings an offer from every agent, so in a large cluster requests share one: with 5,000
// agents, there is one in 10 s.
constexpr Duration kPauseAfterRevivePerAgent = 2ms;

// Extension tasks must leave the executor room for pods' tasks, and one owner must leave room for
// the others.
constexpr std::int64_t kMostTasksForAnExtension =
    contract::kMostTasksOfAnExecutor - 2 * kPodsPerNode;
constexpr std::int64_t kMostExtensionsOfAnOwner = 100;
// Those that hold a port are counted apart, since each node port may need one.
constexpr std::int64_t kMostPortExtensions = 500;

// A launch that reached the master after the executor's end would start it again.
constexpr Duration kTimeToShutDown = 1min;

// By then the agent's resources have been asked for and offered, even in a large cluster.
constexpr Duration kWaitForReplacement = 1min;

// The token goes into a task's id, and Mesos refuses some characters there.
bool is_well_formed(const contract::Extension& extension) {
  const auto is_plain = [](unsigned char each) { return std::isalnum(each) != 0; };
  const bool has_size = extension.size != contract::CpuAndMemory();
  return !extension.token.empty() && extension.token.size() <= 64 &&
         std::ranges::all_of(extension.token, is_plain) &&
         (extension.port == 0 ? has_size : !has_size && extension.owner.empty());
}

bool is_same_request(const contract::Extension& one, const contract::Extension& other) {
  return one.owner == other.owner && one.token == other.token;
}

}  // namespace

const contract::OwnerUsage* AgentUsage::usage_of(const kube::Uid& owner) const {
  const auto found = std::ranges::find(owners, owner, &contract::OwnerUsage::owner);
  return found != owners.end() ? &*found : nullptr;
}

const TrackedRequest* AgentUsage::request_of(const kube::Uid& owner, int port) const {
  const auto found = std::ranges::find_if(requests, [&](const TrackedRequest& each) {
    return each.extension.owner == owner && each.extension.port == port;
  });
  return found != requests.end() ? &*found : nullptr;
}

const TrackedTask* UsageTable::task_of_owner(const TrackedAgent& agent,
                                             const kube::Uid& owner) const {
  const TrackedPod* tracked = pods_.find(owner);
  const TrackedTask* task = tracked != nullptr ? tasks_.find(tracked->task()) : nullptr;
  return task != nullptr && task->agent() == agent.id() ? task : nullptr;
}

bool UsageTable::is_open(const TrackedAgent& agent, const TrackedRequest& request) const {
  const TimePoint now = context_.now();
  if (request.granted || now < request.not_before || !agent.info().connected ||
      agent.info().deactivated || agent.is_drained() || !agent.executor() ||
      agent.is_executor_in_doubt() ||
      (agent.is_retiring() && now < agent.shutdowns.last_sent + kTimeToShutDown) ||
      reports_.at(agent.id()).received < agent.executor_changed_at() ||
      tasks_.totals_on(agent.id()).tasks >= kMostTasksForAnExtension) {
    return false;
  }
  const kube::Uid& owner = request.extension.owner;
  if (!owner.empty()) {
    const TrackedTask* task = task_of_owner(agent, owner);
    if (task == nullptr || task->stage != TrackedTask::Stage::kStarted || task->killing ||
        why_not_launched_again(pods_.at(owner))) {
      return false;
    }
  }
  const bool is_for_port = request.extension.port != 0;
  std::int64_t alike = 0;
  for (const TrackedTask* task : tasks_.extensions_on(agent.id())) {
    const contract::Extension& held = *task->extension();
    if (is_same_request(held, request.extension)) return false;
    if (held.owner == owner && (held.port != 0) == is_for_port) ++alike;
  }
  return alike < (is_for_port ? kMostPortExtensions : kMostExtensionsOfAnOwner);
}

void UsageTable::update(const mesos::AgentId& agent_id, const mesos::ExecutorId& executor,
                        contract::UsageReport report) {
  const TrackedAgent* agent = agents_.find(agent_id);
  if (agent == nullptr || !agent->executor() || agent->executor()->id != executor) return;
  const auto is_here = [&](const kube::Uid& owner) {
    return owner.empty() || task_of_owner(*agent, owner) != nullptr;
  };
  AgentUsage fresh{.received = context_.now()};
  for (contract::OwnerUsage& usage : report.owners) {
    if (!is_here(usage.owner) || fresh.usage_of(usage.owner) != nullptr) continue;
    usage.memory_use = std::max(usage.memory_use, Bytes());
    fresh.owners.push_back(std::move(usage));
  }
  for (const contract::ExtensionRequest& request : report.requests) {
    const kube::Uid& owner = request.extension.owner;
    if (!is_well_formed(request.extension) || !is_here(owner) ||
        fresh.request_of(owner, request.extension.port) != nullptr) {
      continue;
    }
    const TrackedRequest* known = find_request(agent_id, request.extension);
    TrackedRequest& added =
        fresh.requests.emplace_back(known != nullptr ? *known : TrackedRequest());
    // An offer that was too small, and has been declined, may now be enough.
    if (!request.divisible && !request.extension.size.covers(added.extension.size)) {
      revive_wanted_ = true;
    }
    static_cast<contract::ExtensionRequest&>(added) = request;
  }
  expiries_.cancel(agent_id);
  expiries_.add_at(fresh.received + (fresh.requests.empty() ? kUsageLifetime : kRequestLifetime),
                   agent_id);
  reports_[agent_id] = std::move(fresh);
  review(*agent);
}

TrackedRequest* UsageTable::find_request(const mesos::AgentId& agent,
                                         const contract::Extension& extension) {
  AgentUsage* usage = find_in(reports_, agent);
  if (usage == nullptr) return nullptr;
  for (TrackedRequest& request : usage->requests) {
    if (is_same_request(request.extension, extension)) return &request;
  }
  return nullptr;
}

// The agent's offers may have been declined for minutes before a request opened.
void UsageTable::review(const TrackedAgent& agent) {
  std::vector<std::string>& tokens = open_[agent.id()];
  const std::vector<std::string> before = std::exchange(tokens, {});
  for (TrackedRequest& request : reports_.at(agent.id()).requests) {
    if (!is_open(agent, request)) {
      request.open_since.reset();
      continue;
    }
    if (!request.open_since) request.open_since = context_.now();
    if (context_.now() >= *request.open_since + kWaitForReplacement) make_room_for(agent, request);
    tokens.push_back(request.extension.token);
    if (std::ranges::count(before, tokens.back()) == 0) revive_wanted_ = true;
  }
  if (tokens.empty()) open_.erase(agent.id());
}

void UsageTable::make_room_for(const TrackedAgent& agent, const TrackedRequest& request) {
  for (const TrackedTask* task : tasks_.extensions_on(agent.id())) {
    if (task->extension()->owner == request.extension.owner &&
        std::ranges::count(request.expendable, *task->extension()) > 0) {
      context_.call(mesos::call::Kill{task->id(), agent.id()});
    }
  }
}

void UsageTable::task_launched(const TrackedAgent& agent, const contract::Extension& extension) {
  TrackedRequest& request = *find_request(agent.id(), extension);
  request.not_before = context_.now() + request.retries.next(context_.random());
}

void UsageTable::task_reported(const mesos::TaskStatus& status) {
  if (status.source != "SOURCE_EXECUTOR" && status.state != mesos::TaskState::kRunning) return;
  const auto extension = contract::extension_of_task(status.task);
  TrackedRequest* request = extension ? find_request(status.agent, *extension) : nullptr;
  if (request != nullptr) request->granted = true;
}

void UsageTable::refresh() {
  const TimePoint now = context_.now();
  while (const auto agent = expiries_.take_due(now)) {
    open_.erase(*agent);
    AgentUsage& usage = reports_.at(*agent);
    usage.requests.clear();
    if (now < usage.received + kUsageLifetime) {
      expiries_.add_at(usage.received + kUsageLifetime, *agent);
    } else {
      reports_.erase(*agent);
    }
  }
  if (open_.empty()) revive_wanted_ = revived_ = false;
  if (!revive_wanted_ || now < next_revive_) return;
  offers_.request_revive();
  revive_wanted_ = false;
  revived_ = true;
  next_revive_ = now + kPauseAfterRevivePerAgent * static_cast<std::int64_t>(agents_.size());
}

TimePoint UsageTable::next_refresh() const {
  return std::min(expiries_.next(), revive_wanted_ ? next_revive_ : TimePoint::max());
}

}  // namespace minion::scheduler
