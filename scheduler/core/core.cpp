#include "scheduler/core/core.h"

#include <algorithm>

#include "scheduler/core/maintenance.h"
#include "scheduler/core/offers.h"
#include "scheduler/core/pods.h"
#include "scheduler/core/preemption.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/rebalancer.h"
#include "scheduler/core/reservations.h"
#include "scheduler/core/retirement.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/starters.h"
#include "scheduler/core/tasks.h"

namespace minion::scheduler {
namespace {

struct MesosEventHandler {
  State& state;

  void operator()(const mesos::event::Subscribed& /*subscribed*/) const {
    ++state.activity.subscriptions;
    state.subscribed = true;
    state.suppressed = true;
    state.subscribed_at = state.now;
    state.reconcile_at = state.now;
    state.rebalanced_at = state.now;
  }
  void operator()(const mesos::event::Offers& event) const {
    state.activity.offers += std::ssize(event.offers);
    state.offers.insert(state.offers.end(), event.offers.begin(), event.offers.end());
  }
  void operator()(const mesos::event::Rescind& event) const {
    std::erase_if(state.offers, [&](const mesos::Offer& offer) { return offer.id == event.offer; });
  }
  void operator()(const mesos::event::Update& event) const { note_update(state, event.status); }
  void operator()(const mesos::event::Failure& event) const {
    note_executor_ended(state, event.agent, event.executor);
  }
  // Messages, and errors, which end the subscription, are the shell's business.
  void operator()(const mesos::event::Message& /*message*/) const {}
  void operator()(const mesos::event::Error& /*error*/) const {}
  void operator()(const mesos::event::Other& /*other*/) const {}
};

std::vector<Plugin> in_order(std::vector<Plugin> plugins) {
  std::stable_sort(plugins.begin(), plugins.end(),
                   [](const Plugin& one, const Plugin& other) { return one.order < other.order; });
  return plugins;
}

template <class Pointer>
void keep(std::map<std::string, Pointer>& objects, const Pointer& before, const Pointer& after) {
  if (before) objects.erase(before->meta.key());
  if (after) objects[after->meta.key()] = after;
}

// Whatever harms a running pod is decided on a survey that has only just come.
void consider_evictions(State& state) {
  const bool emptying = has_agents_to_empty(state);
  const bool preempting = has_pods_that_may_preempt(state);
  const bool rebalancing = is_time_to_rebalance(state);
  const bool retiring = has_executors_to_retire(state);
  if (!emptying && !retiring && !preempting && !rebalancing) return;
  const Occupancies occupancies = read_occupancies(state);
  Allowance allowance(state);
  if (emptying) empty_agents(state, occupancies, allowance);
  if (retiring) retire_executors(state, occupancies, allowance);
  if (preempting) preempt(state, occupancies, allowance);
  if (rebalancing) rebalance(state, occupancies, allowance);
}

}  // namespace

Core::Core(Settings settings, Random& random, std::vector<Plugin> plugins)
    : state_(std::move(settings), in_order(std::move(plugins)), random) {}

State& Core::at(TimePoint now) {
  state_.now = now;
  return state_;
}

void Core::pod_changed(const PodPointer& before, const PodPointer& after, TimePoint now) {
  note_pod(at(now), before, after);
}

void Core::node_changed(const NodePointer& before, const NodePointer& after, TimePoint now) {
  note_node(at(now), before, after);
}

void Core::namespace_changed(const std::string& name, std::optional<StringMap> labels,
                             TimePoint now) {
  if (labels) {
    state_.namespace_labels[name] = std::move(*labels);
  } else {
    state_.namespace_labels.erase(name);
  }
  state_.cluster.forget_answers();
  rethink_queue(at(now));
}

void Core::claim_changed(const ClaimPointer& before, const ClaimPointer& after, TimePoint now) {
  keep(state_.storage.claims, before, after);
  rethink_queue(at(now));
}

void Core::volume_changed(const VolumePointer& before, const VolumePointer& after, TimePoint now) {
  keep(state_.storage.volumes, before, after);
  rethink_queue(at(now));
}

void Core::class_changed(const ClassPointer& before, const ClassPointer& after, TimePoint now) {
  keep(state_.storage.classes, before, after);
  rethink_queue(at(now));
}

void Core::budget_changed(const BudgetPointer& before, const BudgetPointer& after, TimePoint now) {
  keep(at(now).budgets, before, after);
}

void Core::mesos_event(const mesos::SchedulerEvent& event, TimePoint now) {
  std::visit(MesosEventHandler{at(now)}, event);
}

void Core::mesos_lost(TimePoint now) {
  State& state = at(now);
  state.subscribed = false;
  state.surveyed = false;
  state.offers.clear();
  // Time without a master is no evidence that an agent has gone, or that a pod cannot be placed.
  state.abandoned_nodes.clear();
  clear_queue(state);
  std::erase_if(state.actions, [](const Action& action) {
    return std::holds_alternative<mesos::SchedulerCall>(action);
  });
}

void Core::surveyed(const Survey& survey, TimePoint now) {
  State& state = at(now);
  state.surveyed_at = survey.asked_at;
  state.new_survey = true;
  note_agents(state, survey.agents);
  if (survey.executors && !std::exchange(state.surveyed, true)) state.sites_stale = true;
  if (survey.executors) note_executors(state, *survey.executors, survey.asked_at);
  if (state.surveyed) review_sites(state);
  note_windows(state, survey.windows, survey.wall_time);
  if (survey.executors) remove_stale_mirrors(state, *survey.executors, survey.asked_at);
}

void Core::bind_ended(const mesos::TaskId& task, const Result<>& outcome, TimePoint now) {
  note_binding(at(now), task, outcome);
}

void Core::pod_read(const kube::Uid& uid, const PodPointer& fresh_or_null, TimePoint now) {
  note_fresh_pod(at(now), uid, fresh_or_null);
}

void Core::eviction_ended(const kube::Uid& uid, const Result<>& outcome, TimePoint now) {
  note_eviction(at(now), uid, outcome);
}

void Core::patch_ended(const action::Patch& patch, const Result<>& outcome, TimePoint now) {
  note_preparation(at(now), patch.pod, patch.write, outcome);
}

std::optional<Applicant> Core::identify(const mesos::AgentId& agent,
                                        const mesos::ExecutorId& executor) const {
  const Site* site = find_in(state_.sites, agent);
  if (!is_informed() || site == nullptr || !site->agent.connected || !site->node) return {};
  if (!site->executor || site->executor->id != executor) return {};
  return Applicant{site->node->meta, site->agent, executor};
}

Decision Core::decide(TimePoint now) {
  State& state = at(now);
  TimePoint next = TimePoint::max();
  // Nothing is launched, killed or deleted on partial knowledge.
  if (is_informed()) {
    review_sites(state);
    review_tasks(state);
    review_pods(state);
    review_queue(state);
    if (state.new_survey) review_starters(state);
    answer_offers(state);
    if (std::exchange(state.new_survey, false)) consider_evictions(state);
    next = std::min({regulate_offers(state), state.rethink_at, state.reconcile_at,
                     state.queue_agenda.next(), state.site_agenda.next(), state.task_agenda.next(),
                     state.pod_agenda.next()});
  }
  return {std::exchange(state.actions, {}), next};
}

}  // namespace minion::scheduler
