#include "scheduler/core/core.h"

#include <algorithm>

#include "common/contract/names.h"
#include "scheduler/core/agents/maintenance.h"
#include "scheduler/core/network/node_problems.h"
#include "scheduler/core/offers/decline_offers.h"

namespace minion::scheduler {

Core::Core(Settings settings, Random& random, std::vector<Plugin> plugins)
    : context_(std::move(settings), random),
      candidates_(context_, std::move(plugins), cache_, agents_, tasks_) {}

void Core::pod_changed(const PodPointer& before, const PodPointer& after, TimePoint now) {
  context_.set_time(now);
  pods_.update(before, after);
  const auto has_task = [](const PodPointer& pod) {
    return pod && pod->bound() && pod->meta.annotations.contains(contract::kTaskIdAnnotation);
  };
  if (has_task(after) && !has_task(before)) agents_.note_files_on(after->spec.node_name);
}

void Core::node_changed(const NodePointer& before, const NodePointer& after, TimePoint now) {
  context_.set_time(now);
  agents_.update_node(before, after);
  ranges_.node_changed(before, after);
  if (after) upgrader_.node_changed(*after);
}

void Core::namespace_changed(const std::string& name, std::optional<StringMap> labels,
                             TimePoint now) {
  context_.set_time(now);
  cache_.update_namespace(name, std::move(labels));
}

void Core::budget_changed(const BudgetPointer& before, const BudgetPointer& after, TimePoint now) {
  context_.set_time(now);
  cache_.update(before, after);
}

void Core::service_changed(const ServicePointer& before, const ServicePointer& after,
                           TimePoint now) {
  context_.set_time(now);
  cache_.update(before, after);
}

void Core::resume_mixed_networks(TimePoint now) {
  context_.set_time(now);
  mixed_networks_.resume();
}

void Core::mesos_event(const mesos::SchedulerEvent& event, TimePoint now) {
  context_.set_time(now);
  std::visit([this](const auto& each) { handle(each); }, event);
}

void Core::handle(const mesos::event::Subscribed& /*event*/) {
  ++activity_.subscriptions;
  subscribed_ = true;
  offers_.subscribed();
  retirer_.subscribed();
  rebalancer_.subscribed();
  task_reconciler_.reconcile_all_at(context_.now());
}

void Core::handle(const mesos::event::Offers& event) {
  activity_.offers += std::ssize(event.offers);
  offers_.add(event.offers);
}

void Core::handle(const mesos::event::Update& event) {
  status_updates_.handle(event.status);
  usage_.task_reported(event.status);
}

void Core::handle(const mesos::event::Failure& event) {
  executors_.ended(event.agent, event.executor);
  if (event.wait_status != 0) minion_starter_.executor_failed(event.agent);
}

void Core::handle(const mesos::event::Message& event) {
  if (!usage_reported(event, context_.now())) revision_reported(event, context_.now());
}

bool Core::usage_reported(const mesos::event::Message& message, TimePoint now) {
  std::optional<contract::UsageReport> report = contract::decode_usage_report(message.data);
  if (!report) return false;
  context_.set_time(now);
  usage_.update(message.agent, message.executor, std::move(*report));
  return true;
}

bool Core::revision_reported(const mesos::event::Message& message, TimePoint now) {
  const auto report = contract::decode_revision_report(Json::parse(message.data).value_or(Json()));
  if (!report) return false;
  context_.set_time(now);
  upgrader_.reported(message, *report);
  return true;
}

void Core::mesos_lost(TimePoint now) {
  context_.set_time(now);
  subscribed_ = false;
  offers_.master_lost();
  agents_.master_lost();
  // Time without a master is no evidence that a pod cannot be placed, so each pod's wait starts
  // again. The next subscription's first poll has the pods reviewed and queued.
  queue_.clear();
  context_.drop_mesos_calls();
}

void Core::master_polled(const MasterState& state, TimePoint now) {
  context_.set_time(now);
  polled_at_ = state.asked_at;
  newly_polled_ = true;
  if (agents_.update(state.agents)) queue_.end_backoffs();
  if (state.executors) {
    agents_.mark_synced();
    // A master tells of the tasks of an agent that returns after its failover only when asked.
    if (executors_.listed(*state.executors, state.asked_at)) task_reconciler_.reconcile_all_at(now);
  }
  if (agents_.is_synced()) agents_.refresh();
  follow_maintenance_schedule(context_, agents_, state.windows, state.wall_time);
  if (state.executors) pod_reconciler_.delete_stale_mirror_pods(*state.executors, state.asked_at);
}

void Core::bind_ended(const mesos::TaskId& task, const Result<>& outcome, TimePoint now) {
  context_.set_time(now);
  binder_.bind_ended(task, outcome);
}

void Core::pod_read(const kube::Uid& uid, const PodPointer& fresh_or_null, TimePoint now) {
  context_.set_time(now);
  pod_reconciler_.pod_read(uid, fresh_or_null);
}

void Core::eviction_ended(const action::Evict& eviction, const Result<>& outcome, TimePoint now) {
  context_.set_time(now);
  if (outcome) return context_.act(eviction.event);
  if (TrackedPod* tracked = pods_.find(eviction.pod->meta.uid)) {
    note_refused_eviction(context_, *tracked, outcome.error());
  }
}

void Core::patch_ended(const action::Patch& patch, const Result<>& outcome, TimePoint now) {
  context_.set_time(now);
  pre_binder_.write_ended(patch.pod, patch.write, outcome);
}

std::optional<Applicant> Core::identify(const mesos::AgentId& agent_id,
                                        const mesos::ExecutorId& executor) const {
  const TrackedAgent* agent = agents_.find(agent_id);
  if (!is_informed() || agent == nullptr || !agent->info().connected || !agent->node()) return {};
  if (!agent->executor() || agent->executor()->id != executor) return {};
  return Applicant{agent->node()->meta, agent->info(), executor};
}

std::vector<std::string> Core::network_problems() const {
  std::vector<std::string> problems = find_node_network_problems(agents_);
  problems.insert(problems.end(), ranges_.problems().begin(), ranges_.problems().end());
  return problems;
}

Decision Core::decide(TimePoint now) {
  context_.set_time(now);
  // Nothing is launched, killed or deleted on partial knowledge.
  if (!is_informed()) return {context_.take_actions(), TimePoint::max()};

  const bool newly_polled = std::exchange(newly_polled_, false);
  agents_.refresh();
  ranges_.run(newly_polled);
  if (newly_polled) mixed_networks_.run();
  queue_.follow_mixed_networks(mixed_networks_.are_mixed());
  task_reconciler_.run();
  pod_reconciler_.run();
  upgrader_.run(newly_polled);
  scanner_.run();
  if (newly_polled) minion_starter_.run();
  usage_.refresh();
  answer_offers();
  // Whatever harms a running pod is decided only on a poll that has just come.
  if (newly_polled) consider_evictions();
  const TimePoint next_revive = revive_or_suppress();
  return {context_.take_actions(),
          std::min({next_revive, queue_.next_test(), agents_.next_refresh(), usage_.next_refresh(),
                    task_reconciler_.next_run(), pods_.next_review(), ranges_.next_run()})};
}

void Core::answer_offers() {
  const std::vector<mesos::Offer> offers = offers_.take_all();
  if (offers.empty()) return;
  for (const mesos::Offer& offer : offers) executors_.offered(offer);
  MergedOffers merged = merge_offers(offers);
  for (const auto& [key, offer] : merged) {
    if (TrackedAgent* agent = agents_.find(key.first)) agent->last_offered = offer.resources;
  }
  extension_launcher_.run(merged);
  launcher_.launch_what_fits(merged);
  decline_offers(context_, merged, queue_);
}

// Reading the allocations walks every task, so it is done only if some part has work.
void Core::consider_evictions() {
  const bool emptying = has_agents_to_empty(agents_);
  const bool retiring = retirer_.has_work();
  const bool preempting = preemptor_.has_work();
  const bool rebalancing = rebalancer_.has_work();
  if (!emptying && !retiring && !preempting && !rebalancing) return;
  const Allocations allocations = read_allocations(agents_, pods_, tasks_, polled_at_);
  DisruptionsAllowed disruptions(cache_, context_.now());
  if (emptying) evict_for_maintenance(context_, allocations, disruptions);
  if (retiring) retirer_.run(allocations, disruptions);
  if (preempting) preemptor_.run(allocations, disruptions);
  if (rebalancing) rebalancer_.run(allocations, disruptions);
}

// Returns when it next has something to do.
TimePoint Core::revive_or_suppress() {
  if (!agents_.any_wants_minion() && queue_.feasible_pods() == 0 && !usage_.wants_offers()) {
    offers_.suppress();
    return TimePoint::max();
  }
  // A pod that has not been tested yet may have a higher priority than all that have.
  if (queue_.has_untested_pods()) return context_.now();
  return offers_.revive_if_due();
}

}  // namespace minion::scheduler
