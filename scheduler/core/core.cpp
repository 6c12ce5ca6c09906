#include "scheduler/core/core.h"

#include <algorithm>

#include "scheduler/core/offers.h"
#include "scheduler/core/pods.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/tasks.h"

namespace minion::scheduler {
namespace {

struct MesosEventHandler {
  State& state;

  void operator()(const mesos::event::Subscribed& /*subscribed*/) const {
    state.subscribed = true;
    state.suppressed = true;
    state.reconcile_at = state.now;
  }
  void operator()(const mesos::event::Offers& event) const {
    state.offers.insert(state.offers.end(), event.offers.begin(), event.offers.end());
  }
  void operator()(const mesos::event::Rescind& event) const {
    std::erase_if(state.offers, [&](const mesos::Offer& offer) { return offer.id == event.offer; });
  }
  void operator()(const mesos::event::Update& event) const { note_update(state, event.status); }
  void operator()(const mesos::event::Failure& event) const {
    note_executor_ended(state, event.agent, event.executor);
  }
  // An error ends the subscription, which is the shell's business.
  void operator()(const mesos::event::Error& /*error*/) const {}
  void operator()(const mesos::event::Other& /*other*/) const {}
};

}  // namespace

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
  rethink_queue(at(now));
}

void Core::claim_changed(const ClaimPointer& before, const ClaimPointer& after, TimePoint now) {
  if (before) state_.storage.claims.erase(before->meta.key());
  if (after) state_.storage.claims[after->meta.key()] = after;
  rethink_queue(at(now));
}

void Core::volume_changed(const VolumePointer& before, const VolumePointer& after, TimePoint now) {
  if (before) state_.storage.volumes.erase(before->meta.key());
  if (after) state_.storage.volumes[after->meta.key()] = after;
  rethink_queue(at(now));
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
  state.queue.clear();
  std::erase_if(state.actions, [](const Action& action) {
    return std::holds_alternative<mesos::SchedulerCall>(action);
  });
}

void Core::surveyed(const Survey& survey, TimePoint now) {
  State& state = at(now);
  note_agents(state, survey.agents);
  if (survey.executors && !std::exchange(state.surveyed, true)) state.sites_stale = true;
  if (survey.executors) note_executors(state, *survey.executors, survey.asked_at);
  if (state.surveyed) review_sites(state);
  if (survey.executors) remove_stale_mirrors(state, *survey.executors, survey.asked_at);
}

void Core::bind_ended(const mesos::TaskId& task, const Result<>& outcome, TimePoint now) {
  note_binding(at(now), task, outcome);
}

void Core::pod_read(const kube::Uid& uid, const PodPointer& fresh_or_null, TimePoint now) {
  note_fresh_pod(at(now), uid, fresh_or_null);
}

Decision Core::decide(TimePoint now) {
  State& state = at(now);
  TimePoint next = TimePoint::max();
  // Nothing is launched, killed or deleted on partial knowledge.
  if (state.subscribed && state.surveyed) {
    review_sites(state);
    review_tasks(state);
    review_pods(state);
    next = review_queue(state);
    answer_offers(state);
    next = std::min({next, regulate_offers(state), state.rethink_at, state.reconcile_at,
                     state.site_agenda.next(), state.task_agenda.next(), state.pod_agenda.next()});
  }
  return {std::exchange(state.actions, {}), next};
}

}  // namespace minion::scheduler
