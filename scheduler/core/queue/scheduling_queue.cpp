#include "scheduler/core/queue/scheduling_queue.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Mesos allocates once a second by default, so an offer that is coming has come within this time.
constexpr Duration kTimeForOffers = 3s;

bool changes_own_placement(const Pod& before, const Pod& after) {
  return before.meta.labels != after.meta.labels ||
         before.meta.annotations != after.meta.annotations ||
         before.spec.node_name != after.spec.node_name ||
         before.meta.generation != after.meta.generation ||
         before.tolerations.size() != after.tolerations.size();
}

}  // namespace

SchedulingQueue::SchedulingQueue(Context& context, RescanTimer& rescan, PodTable& pods,
                                 OfferPool& offers)
    : context_(context), rescan_(rescan), pods_(pods), offers_(offers) {
  pods.add_observer(*this);
}

bool SchedulingQueue::takes_offers(const QueuedPod& queued) const {
  return queued.is_feasible() && queued.first_revive_ &&
         *queued.first_revive_ <= offers_.revives_sent();
}

// A pod that has lost its task gets its own room back before any other pod is served. Within one
// priority, bound pods come first, then those for which room is kept, and then the oldest.
std::vector<QueuedPod*> SchedulingQueue::sorted(const std::function<bool(const QueuedPod&)>& test) {
  using Rank = std::tuple<bool, std::int64_t, bool, bool, WallTime, std::string_view>;
  std::vector<std::pair<Rank, QueuedPod*>> ranked;
  for (auto& [uid, queued] : queue_) {
    if (!test(queued)) continue;
    const Pod& pod = queued.pod();
    ranked.emplace_back(Rank(!pod.has_run(), -pod.priority, !pod.bound(),
                             queued.destination().empty(), pod.meta.created, pod.meta.name),
                        &queued);
  }
  std::sort(ranked.begin(), ranked.end(), [](const auto& one, const auto& other) {
    const auto order = one.first <=> other.first;
    return std::is_neq(order) ? std::is_lt(order) : one.second->uid() < other.second->uid();
  });
  std::vector<QueuedPod*> pods;
  pods.reserve(ranked.size());
  for (const auto& [rank, queued] : ranked) pods.push_back(queued);
  return pods;
}

void SchedulingQueue::add(TrackedPod& tracked) {
  const auto [entry, added] = queue_.try_emplace(tracked.uid(), tracked);
  QueuedPod& queued = entry->second;
  if (added) {
    const Pod& pod = queued.pod();
    queued.demand_ = demand_of(pod, context_.settings(), networks_are_mixed_);
    queued.since_ = context_.now();
    if (context_.settings().preemption && !pod.bound()) queued.nominated_node_ = pod.nominated_node;
    if (pod.has_run()) queued.previous_node_ = pod.spec.node_name;
    tests_.add_now(queued.uid());
    explain_backoff(queued);
  }
  publish_reason(queued);
  publish_nomination(queued);
}

void SchedulingQueue::remove(const kube::Uid& uid) {
  const auto found = queue_.find(uid);
  if (found == queue_.end()) return;
  QueuedPod& queued = found->second;
  if (!queued.destination().empty()) {
    offers_.request_revive();
    rescan_.request();
  }
  tests_.cancel(uid);
  store_feasible_agents(queued, 0);
  drop_reservation(queued);
  queue_.erase(found);
}

void SchedulingQueue::clear() {
  while (!queue_.empty()) remove(queue_.begin()->second.uid());
}

void SchedulingQueue::follow_mixed_networks(bool are_mixed) {
  if (std::exchange(networks_are_mixed_, are_mixed) == are_mixed || queue_.empty()) return;
  for (auto& [uid, queued] : queue_) {
    queued.demand_ = demand_of(queued.pod(), context_.settings(), are_mixed);
  }
  rescan_.request();
  offers_.request_revive();
}

void SchedulingQueue::pod_updated(TrackedPod& tracked, const Pod* before) {
  QueuedPod* queued = find(tracked.uid());
  if (queued == nullptr) return;
  // A restore of etcd can bring back a resourceVersion for which these were sent before.
  queued->reason_sent_for_.clear();
  queued->nomination_sent_.clear();
  if (before == nullptr || !changes_own_placement(*before, queued->pod())) return;

  queued->demand_ = demand_of(queued->pod(), context_.settings(), networks_are_mixed_);
  queued->since_ = context_.now();
  tests_.add_now(queued->uid());
  store_feasible_agents(*queued, 0);
  if (!queued->demand_) {
    drop_reservation(*queued);
    nominate(*queued, "");
  }
  end_backoff(*queued);
}

void SchedulingQueue::set_feasible_agents(QueuedPod& queued, std::size_t hash, bool unschedulable) {
  if (hash != 0 && hash != queued.feasible_agents_) {
    offers_.request_revive();
    if (!queued.first_revive_) queued.first_revive_ = offers_.revives_sent() + 1;
    if (!queued.is_feasible()) queued.offer_deadline_ = context_.now() + kTimeForOffers;
  }
  store_feasible_agents(queued, hash);
  queued.unschedulable_ = unschedulable;
}

void SchedulingQueue::store_feasible_agents(QueuedPod& queued, std::size_t hash) {
  if (queued.is_feasible()) --feasible_pods_;
  queued.feasible_agents_ = hash;
  if (queued.is_feasible()) ++feasible_pods_;
}

void SchedulingQueue::bar(QueuedPod& queued, std::string reason) {
  set_feasible_agents(queued, 0, false);
  drop_reservation(queued);
  if (!queued.nominated_node_.empty()) nominate(queued, "");
  set_reason(queued, std::move(reason));
}

void SchedulingQueue::set_reason(QueuedPod& queued, std::string reason) {
  if (reason == queued.reason_) return;
  context_.warn(queued.pod(), "FailedScheduling", reason);
  queued.reason_ = std::move(reason);
  queued.reason_sent_for_.clear();
}

// The API server refuses the write if the pod has changed meanwhile. That change leads to add(),
// which sends it again.
void SchedulingQueue::publish_reason(QueuedPod& queued) {
  const PodPointer& pod = queued.tracked().pod();
  if (queued.reason_.empty() || pod->bound()) return;
  const kube::Condition* condition = pod->status.find_condition("PodScheduled");
  if (condition != nullptr && condition->message == queued.reason_) return;
  if (queued.reason_sent_for_ == pod->meta.resource_version) return;
  queued.reason_sent_for_ = pod->meta.resource_version;
  context_.act(action::SetConditionFalse{pod, "PodScheduled", "Unschedulable", queued.reason_});
}

void SchedulingQueue::nominate(QueuedPod& queued, const std::string& node_name) {
  // Offers of the room that was kept for it may have been declined for minutes.
  if (!std::exchange(queued.nominated_node_, node_name).empty()) offers_.request_revive();
  publish_nomination(queued);
  rescan_.request();
}

void SchedulingQueue::publish_nomination(QueuedPod& queued) {
  const PodPointer& pod = queued.tracked().pod();
  if (pod->bound() || pod->nominated_node == queued.nominated_node_) return;
  const std::string sending = queued.nominated_node_ + "/" + pod->meta.resource_version;
  if (std::exchange(queued.nomination_sent_, sending) == sending) return;
  context_.act(action::Nominate{pod, queued.nominated_node_});
}

void SchedulingQueue::reserve(QueuedPod& queued, std::string node_name,
                              std::vector<std::string> holds, Preparation preparation) {
  queued.reservation_ = {node_name, std::move(preparation), context_.now()};
  pods_.set_reservation(queued.tracked(), std::move(node_name), std::move(holds));
  set_feasible_agents(queued, 0, false);
  queued.first_revive_.reset();
  rescan_.request();
}

void SchedulingQueue::unreserve(QueuedPod& queued) {
  drop_reservation(queued);
  // Offers of the room that was kept for it may have been declined for minutes.
  offers_.request_revive();
  rescan_.request();
}

void SchedulingQueue::drop_reservation(QueuedPod& queued) {
  if (!queued.reservation_) return;
  queued.reservation_.reset();
  pods_.set_reservation(queued.tracked(), "", {});
}

void SchedulingQueue::back_off(QueuedPod& queued, std::string failure) {
  queued.tracked().last_failure = std::move(failure);
  queued.tracked().back_off(context_);
  tests_.add_now(queued.uid());
  explain_backoff(queued);
}

void SchedulingQueue::explain_backoff(QueuedPod& queued) {
  const TrackedPod& tracked = queued.tracked();
  if (tracked.backoff_until() <= context_.now() || queued.pod().bound()) return;
  set_reason(queued, "the pod will be tried again, because " + tracked.last_failure);
}

void SchedulingQueue::end_backoffs() {
  for (auto& [uid, queued] : queue_) end_backoff(queued);
}

void SchedulingQueue::end_backoff(QueuedPod& queued) {
  if (queued.pod().bound() || queued.tracked().backoff_until() <= context_.now()) return;
  queued.tracked().end_backoff_by(context_.now());
  tests_.add_now(queued.uid());
}

// The scan goes by name, which brings replicas into one decision, where they share one test.
void SchedulingQueue::begin_scan_if_due() {
  if (!rescan_.take_due()) return;
  std::vector<const kube::Meta*> pods;
  pods.reserve(queue_.size());
  for (const auto& [uid, queued] : queue_) pods.push_back(&queued.pod().meta);
  std::sort(pods.begin(), pods.end(), [](const kube::Meta* one, const kube::Meta* other) {
    return std::tie(one->ns, one->name) < std::tie(other->ns, other->name);
  });
  for (const kube::Meta* pod : pods) tests_.add_at(context_.now(), pod->uid);
}

QueuedPod* SchedulingQueue::take_due_for_test() {
  const auto uid = tests_.take_due(context_.now());
  return uid ? &queue_.at(*uid) : nullptr;
}

bool SchedulingQueue::has_stale_results() const {
  return !queue_.empty() && (rescan_.next() != TimePoint::max() || tests_.next() <= context_.now());
}

}  // namespace minion::scheduler
