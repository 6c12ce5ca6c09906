#include "master.h"

#include "common/contract/extension.h"
#include "host.h"

namespace minion::simulation {
namespace {

using AgentState = Master::AgentView::State;
using mesos::TaskState;

// Shorter than Mesos's defaults, so that short runs reach them.
constexpr Duration kPingTimeout = 20s;
constexpr Duration kReregisterTimeout = 60s;

// Takes it out if it is all there.
bool spend(mesos::Resources& from, const mesos::Amounts& wanted) {
  mesos::Resources rest = from;
  if (rest.take(wanted, {"*"}).total() != wanted) return false;
  from = std::move(rest);
  return true;
}

bool covers(const mesos::Amounts& whole, const mesos::Amounts& part) {
  mesos::Resources resources;
  resources.add(mesos::ResourceGroup{.amounts = whole});
  return spend(resources, part);
}

}  // namespace

mesos::Resources Master::AgentView::allocated() const {
  mesos::Resources sum = executor ? executor->resources : mesos::Resources();
  for (const auto& [id, phantom] : phantoms) sum.add(phantom.resources);
  for (const auto& [id, task] : tasks) {
    if (!is_over(task.latest)) sum.add(task.resources);
  }
  return sum;
}

Master::Master(Cluster& cluster)
    : world_(cluster.world),
      process_(world_),
      calls_(world_),
      events_(world_),
      allocation_(world_, [this] { allocate(); }) {}

// Only the registry survives, which holds no task.
void Master::crash() {
  up_ = false;
  process_.renew();
  drop_subscriber();
  for (auto& [id, agent] : agents_) {
    if (agent.state == AgentState::kConnected) agent.link->lose_master();
    agent = {.info = {.id = id, .hostname = agent.info.hostname},
             .state = agent.state == AgentState::kUnreachable ? agent.state : AgentState::kAwaited};
  }
}

void Master::start() {
  up_ = true;
  for (auto& [id, agent] : agents_) {
    if (agent.state == AgentState::kAwaited) give_up_in(kReregisterTimeout, id);
  }
}

void Master::subscribe(Subscriber subscriber) {
  drop_subscriber();
  subscriber_ = std::move(subscriber);
  tell(mesos::event::Subscribed{});
  for (auto& [id, agent] : agents_) {
    if (agent.state == AgentState::kConnected) agent.link->hear([](Agent& a) { a.resend(); });
  }
}

void Master::drop_subscriber() {
  calls_.renew();
  events_.renew();
  offers_.clear();
  suppressed_ = true;
  if (const auto gone = std::exchange(subscriber_, std::nullopt)) gone->lost();
}

void Master::hang_up() {
  if (!subscriber_) return;
  subscriber_ = {[](const mesos::SchedulerEvent& /*event*/) {}, [] {}};
  calls_.send([this] { drop_subscriber(); });
}

// A 202 promises nothing. But the master has carried a DECLINE out by the time that it answers.
void Master::send(const mesos::SchedulerCall& call) {
  calls_.send([this, call] {
    if (!world_.strikes(Fault::kLostCall, 25)) {
      std::visit([this](const auto& each) { obey(each); }, call);
    } else if (std::holds_alternative<mesos::call::Decline>(call)) {
      drop_subscriber();
    }
  });
}

void Master::tell(const mesos::SchedulerEvent& event) {
  if (subscriber_) events_.send([this, event] { subscriber_->event(event); });
}

void Master::report(const mesos::TaskId& task, const mesos::AgentId& id, TaskState state,
                    const char* reason) {
  world_.note("master: {} is {} ({})", task, to_string(state), reason);
  tell(mesos::event::Update{
      {.task = task, .state = state, .source = "SOURCE_MASTER", .reason = reason, .agent = id}});
}

Master::AgentView* Master::connected(const mesos::AgentId& id) {
  AgentView* agent = find_in(agents_, id);
  return agent != nullptr && agent->state == AgentState::kConnected ? agent : nullptr;
}

scheduler::MasterState Master::poll(bool with_executors) const {
  scheduler::MasterState state{.wall_time = world_.wall()};
  if (with_executors) state.executors.emplace();
  for (const auto& [id, agent] : agents_) {
    if (agent.state == AgentState::kUnreachable) continue;
    mesos::Agent& listed = state.agents.emplace_back(agent.info);
    listed.connected = agent.state == AgentState::kConnected;
    listed.allocated = agent.allocated();
    if (!with_executors) continue;
    if (agent.executor) state.executors->emplace(id, *agent.executor);
    for (const auto& [phantom_id, phantom] : agent.phantoms) state.executors->emplace(id, phantom);
  }
  return state;
}

void Master::allocate() {
  if (suppressed_) return;
  allocation_.after(1s);
  mesos::event::Offers batch;
  for (auto& [id, agent] : agents_) {
    if (agent.state != AgentState::kConnected) continue;
    mesos::Resources taken = agent.allocated();
    for (const auto& [offer_id, offer] : offers_) {
      if (offer.agent == id) taken.add(offer.resources);
    }
    mesos::Resources free = agent.info.resources;
    const bool fits = spend(free, taken.total());
    world_.expect(fits || agent.brought_uncounted_tasks, "more is handed out on {} than it has",
                  id);
    if (!fits) continue;
    const mesos::Amounts amounts = free.total();
    std::erase_if(agent.filters, [&](const auto& filter) { return filter.second <= world_.now(); });
    const auto hides = [&](const auto& filter) { return covers(filter.first, amounts); };
    if ((amounts.cpu < Millicpu(10) && amounts.memory < mebibytes(32)) ||
        std::any_of(agent.filters.begin(), agent.filters.end(), hides)) {
      continue;
    }
    mesos::Offer offer{mesos::OfferId(std::to_string(++offers_made_)), id, "*", free};
    if (agent.executor) offer.executors = {agent.executor->id};
    for (const auto& [phantom_id, phantom] : agent.phantoms) offer.executors.push_back(phantom_id);
    batch.offers.push_back(offers_[offer.id] = offer);
  }
  if (!batch.offers.empty()) tell(batch);
}

void Master::rescind_offers(const mesos::AgentId& id) {
  std::erase_if(offers_, [&](const auto& entry) {
    if (entry.second.agent == id) tell(mesos::event::Rescind{entry.first});
    return entry.second.agent == id;
  });
}

// An offer is seldom out for long, so this makes one and takes it back while it is on its way.
void Master::rescind_an_offer() {
  allocate();
  if (offers_.empty()) return;
  const mesos::AgentId id = world_.pick(offers_).second.agent;
  process_.after(world_.latency(), [this, id] { rescind_offers(id); });
}

void Master::obey(const mesos::call::Accept& accept) {
  mesos::Resources offered;
  bool valid = true;
  for (const mesos::OfferId& id : accept.offers) {
    const auto offer = offers_.extract(id);
    valid = valid && offer;
    if (offer) offered.add(offer.mapped().resources);
  }
  mesos::Resources for_tasks = offered;
  for (const mesos::call::TaskInfo& task : accept.tasks) {
    if (!valid) {
      world_.count("launches on a rescinded offer");
      report(task.id, accept.agent, TaskState::kDropped, "REASON_INVALID_OFFERS");
      continue;
    }
    AgentView& agent = agents_.at(accept.agent);
    world_.expect(spend(for_tasks, task.resources.total()), "{} takes more than was offered",
                  task.id);
    const bool to_phantom = agent.phantoms.contains(accept.executor.id);
    const bool is_new = !agent.executor && !to_phantom;
    world_.expect(!agent.executor || agent.executor->id == accept.executor.id,
                  "{} gets a second executor", accept.agent);
    if (is_new && !agent.phantoms.empty()) world_.count("executors started beside a phantom");
    // The executor may have ended since the offer was made, and must then be paid for again.
    mesos::Amounts price = task.resources.total();
    if (is_new) price += accept.executor.resources.total();
    if (!spend(offered, price)) {
      report(task.id, accept.agent, TaskState::kError, "REASON_TASK_INVALID");
      continue;
    }
    if (is_new) agent.executor = accept.executor;
    world_.note("master: launches {} on {} in {}", task.id, accept.agent, accept.executor.id);
    world_.expect(!agent.tasks.contains(task.id), "{} is launched twice", task.id);
    if (const auto extension = contract::extension_of_task(task.id)) {
      world_.count(extension->size.cpu > Millicpu() ? "extensions with CPU"
                                                    : "extensions of memory");
    }
    agent.tasks[task.id] = {task.resources};
    agent.link->hear_of_launch(
        [task, executor = accept.executor, is_new](Agent& a) { a.launch(task, executor, is_new); });
  }
}

void Master::obey(const mesos::call::Decline& decline) {
  for (const mesos::OfferId& id : decline.offers) {
    const auto offer = offers_.extract(id);
    if (!offer) continue;
    agents_.at(offer.mapped().agent)
        .filters.emplace_back(offer.mapped().resources.total(), world_.now() + decline.refuse_for);
  }
}

void Master::obey(const mesos::call::Revive& /*revive*/) {
  suppressed_ = false;
  for (auto& [id, agent] : agents_) agent.filters.clear();
  allocation_.after(0s);
}

void Master::obey(const mesos::call::Suppress& /*suppress*/) {
  suppressed_ = true;
}

void Master::obey(const mesos::call::Kill& kill) {
  world_.note("master: is asked to kill {}", kill.task);
  AgentView* agent = find_in(agents_, kill.agent);
  TaskView* task = agent != nullptr ? find_in(agent->tasks, kill.task) : nullptr;
  if (task == nullptr) return reconcile(kill.task, kill.agent);
  task->killed = true;
  if (agent->state != AgentState::kConnected) return;
  agent->link->hear([id = kill.task](Agent& a) { a.kill(id); });
}

void Master::obey(const mesos::call::Acknowledge& acknowledgement) {
  AgentView* agent = connected(acknowledgement.agent);
  if (agent == nullptr) return;
  const TaskView* task = find_in(agent->tasks, acknowledgement.task);
  if (task != nullptr && is_over(task->reported) && task->uuid == acknowledgement.uuid) {
    agent->tasks.erase(acknowledgement.task);
  }
  agent->link->hear([acknowledgement](Agent& a) { a.acknowledge(acknowledgement); });
}

void Master::obey(const mesos::call::Reconcile& reconcile_call) {
  for (const auto& [task, id] : reconcile_call.tasks) reconcile(task, id);
  if (!reconcile_call.tasks.empty()) return;
  for (const auto& [id, agent] : agents_) {
    for (const auto& [task, view] : agent.tasks) reconcile(task, id);
  }
}

void Master::reconcile(const mesos::TaskId& task, const mesos::AgentId& id) {
  const AgentView* agent = find_in(agents_, id);
  if (agent != nullptr && agent->state == AgentState::kAwaited) return;
  const TaskView* view = agent != nullptr ? find_in(agent->tasks, task) : nullptr;
  const TaskState state = view != nullptr                            ? view->reported
                          : agent == nullptr                         ? TaskState::kUnknown
                          : agent->state == AgentState::kUnreachable ? TaskState::kUnreachable
                                                                     : TaskState::kGone;
  report(task, id, state, "REASON_RECONCILIATION");
}

void Master::obey(const mesos::call::Shutdown& shutdown) {
  world_.note("master: is asked to shut down {} on {}", shutdown.executor, shutdown.agent);
  if (AgentView* agent = connected(shutdown.agent)) {
    agent->link->hear([id = shutdown.executor](Agent& a) { a.shut_down(id); });
  }
}

void Master::obey(const mesos::call::Message& message) {
  if (AgentView* agent = connected(message.agent)) {
    agent->link->hear([message](Agent& a) { a.pass_on(message); });
  }
}

void Master::admit(AgentView agent) {
  const mesos::AgentId id = agent.info.id;
  world_.note("master: {} registers", id);
  agent.brought_uncounted_tasks = agent.link->has_had_delayed_launches() &&
                                  !covers(agent.info.resources.total(), agent.allocated().total());
  // The master learns of an executor only from an agent that it does not have.
  if (const AgentView* known = find_in(agents_, id); known != nullptr && !known->executor) {
    const bool has_it =
        known->state == AgentState::kConnected || known->state == AgentState::kDisconnected;
    if (has_it && known->phantoms.empty()) agent.executor.reset();
  }
  const AgentView before = std::exchange(agents_[id], agent);
  for (const auto& [task, view] : before.tasks) {
    if (!agent.tasks.contains(task)) {
      report(task, id, is_over(view.latest) ? view.latest : TaskState::kDropped,
             "REASON_RECONCILIATION");
    } else if (view.killed) {
      obey(mesos::call::Kill{task, id});
    }
  }
  if (before.state != AgentState::kUnreachable) return;
  world_.count("agents back from unreachable");
  for (const auto& [task, view] : agent.tasks) {
    report(task, id, view.latest, "REASON_AGENT_REREGISTERED");
  }
}

void Master::lose(const mesos::AgentId& id) {
  AgentView* agent = connected(id);
  if (agent == nullptr) return;
  agent->state = AgentState::kDisconnected;
  rescind_offers(id);
  give_up_in(kPingTimeout, id);
}

void Master::give_up_in(Duration patience, const mesos::AgentId& id) {
  const TimePoint since = agents_.at(id).silent_since = world_.now();
  process_.after(patience, [this, id, since] {
    AgentView& agent = agents_.at(id);
    if (agent.state == AgentState::kConnected || agent.silent_since != since) return;
    world_.note("master: {} is unreachable", id);
    agent.state = AgentState::kUnreachable;
    agent.executor.reset();
    agent.phantoms.clear();
    for (const auto& [task, view] : std::exchange(agent.tasks, {})) {
      report(task, id, TaskState::kUnreachable, "REASON_AGENT_REMOVED");
    }
    tell(mesos::event::Failure{id, {}});
  });
}

void Master::forward(const mesos::TaskStatus& update, TaskState latest) {
  if (TaskView* task = find_in(agents_.at(update.agent).tasks, update.task)) {
    task->latest = latest;
    task->reported = update.state;
    task->uuid = update.uuid;
  }
  tell(mesos::event::Update{update});
  if (world_.strikes(Fault::kDoubledUpdate, 5)) tell(mesos::event::Update{update});
}

void Master::forward(const mesos::event::Message& message) {
  if (!world_.strikes(Fault::kLostMessage, 3)) tell(message);
}

void Master::note_exit(const mesos::AgentId& id) {
  AgentView& agent = agents_.at(id);
  const auto executor = std::exchange(agent.executor, std::nullopt);
  if (!executor) return;
  if (world_.strikes(Fault::kLostExit, 8)) {
    agent.phantoms[executor->id] = *executor;
  } else {
    tell(mesos::event::Failure{id, executor->id});
  }
}

}  // namespace minion::simulation
