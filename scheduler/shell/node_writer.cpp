#include "scheduler/shell/node_writer.h"

#include <algorithm>

#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

// This is small, because an urgent write must wait while these pass the client's rate limit.
constexpr std::size_t kMostNodeWritesAtOnce = 4;
constexpr Duration kBeforeRepeatingNodeWrite = 2s;
constexpr Duration kLeastBetweenNodeReviews = 200ms;
// A review walks every Node. The pause after it is three times as long as it took, so that reviews
// get at most a quarter of the loop's time.
constexpr int kPausePerNodeReviewTime = 3;

std::string node_path(std::string_view name) {
  return kube::object_path("api/v1", "nodes", "", name);
}

}  // namespace

NodeWriter::NodeWriter(kube::Client& client, const Core& core)
    : client_(client), core_(core), job_(client.loop(), run()) {}

Task<> NodeWriter::run() {
  for (;;) {
    // While they are stale the core has no plans, which does not mean that all is done.
    while (core_.has_stale_node_plans()) co_await wakeup_.wait();
    const TimePoint begun = Clock::now();
    review_plans();
    start_writes();
    const Duration rest =
        std::max(kLeastBetweenNodeReviews, (Clock::now() - begun) * kPausePerNodeReviewTime);
    co_await sleep(client_.loop(), rest);
    if (attempts_.empty() && writes_.empty()) {
      co_await wakeup_.wait();
    } else {
      co_await wakeup_.wait_at_most(client_.loop(), 1s);
    }
  }
}

void NodeWriter::review_plans() {
  // A refused write goes last. Otherwise enough refusals would leave no turn for any other Node.
  std::multimap<std::pair<bool, Urgency>, NodePlan> due;
  auto earlier = std::exchange(attempts_, {});
  for (NodePlan& plan : core_.node_plans()) {
    const std::optional<Urgency> urgency = urgency_of(plan);
    if (!urgency) continue;
    attempts_.insert(earlier.extract(plan.name));
    const Attempt* last = find_in(attempts_, plan.name);
    if (writes_.contains(plan.name)) continue;
    if (last != nullptr && last->basis == plan.present && Clock::now() < last->repeat_at) continue;
    due.emplace(std::pair(last != nullptr && !last->refusal.empty(), *urgency), std::move(plan));
  }
  backlog_.clear();
  for (auto& entry : due) backlog_.push_back(std::move(entry.second));

  const auto refused = std::ranges::find_if(
      attempts_, [](const auto& entry) { return !entry.second.refusal.empty(); });
  if (refused == attempts_.end()) return warning_.clear();
  warning_.report(
      fmt::format("cannot write the Node {}: {}", refused->first, refused->second.refusal));
}

void NodeWriter::start_writes() {
  for (; !backlog_.empty() && writes_.size() < kMostNodeWritesAtOnce; backlog_.pop_front()) {
    const std::string name = backlog_.front().name;
    writes_.emplace(name, Job(client_.loop(), write(std::move(backlog_.front()))));
  }
}

Task<> NodeWriter::write(NodePlan plan) {
  const auto outcome = co_await apply(plan);
  Attempt attempt{plan.present, Clock::now() + kBeforeRepeatingNodeWrite};
  if (!outcome && kube::is_connection_failure(outcome.error())) {
    backlog_.clear();
  } else if (!outcome && !outcome.error().is(kube::Reason::kNotFound) &&
             !outcome.error().is(kube::Reason::kConflict)) {
    // NotFound and Conflict mean that the plan was made from an old copy. The watch is bringing the
    // new one.
    attempt.refusal = outcome.error().message;
  }
  attempts_[plan.name] = std::move(attempt);
  writes_.erase(plan.name);
  start_writes();
}

Task<Result<Json>> NodeWriter::apply(const NodePlan& plan) {
  Result<Json> outcome;
  if (!plan.present) {
    const Json node = encode_new_node(plan, WallClock::now());
    outcome = co_await client_.create(node_path(""), node);
    if (outcome) log::info("registered the Node {} for the agent at {}", plan.name, plan.ip);
    co_return outcome;
  }
  if (plan.remove) {
    const Json options =
        Json::object({{"preconditions", Json::object({{"uid", plan.present->meta.uid.str()}})}});
    outcome = co_await client_.remove(node_path(plan.name), options);
    if (outcome) log::info("deleted the Node {}, whose agent is gone or left out", plan.name);
    co_return outcome;
  }

  if (const Json patch = encode_node_merge_patch(plan)) {
    outcome = co_await client_.patch(node_path(plan.name), kube::PatchType::kMerge, patch);
  }
  if (const Json patch = encode_node_status_patch(plan, WallClock::now()); outcome && patch) {
    outcome = co_await client_.patch(node_path(plan.name) + "/status", kube::PatchType::kStrategic,
                                     patch);
  }
  co_return outcome;
}

}  // namespace minion::scheduler
