#include "scheduler/shell/node_keeper.h"

#include "common/kube/node_lease.h"
#include "scheduler/core/node_writes.h"

namespace minion::scheduler {
namespace {

std::string node_path(std::string_view name) {
  return kube::object_path("api/v1", "nodes", "", name);
}

}  // namespace

NodeKeeper::NodeKeeper(kube::Client& client, const Core& core)
    : client_(client), core_(core), job_(client.loop(), run()) {}

Task<> NodeKeeper::run() {
  for (;;) {
    std::string problem;
    for (const NodePlan& plan : core_.node_plans()) {
      const auto outcome = co_await apply(plan);
      if (outcome) continue;
      if (kube::is_connection_failure(outcome.error())) break;
      // Then the plan was made from an old copy, and the watch is bringing the new one.
      if (outcome.error().http_status == 404 || outcome.error().http_status == 409) continue;
      problem = fmt::format("cannot write the Node {}: {}", plan.name, outcome.error().message);
    }
    if (problem.empty()) trouble_.clear();
    if (!problem.empty()) trouble_.report(problem);
    std::erase_if(renewed_, [](const auto& entry) {
      return entry.second + kube::kBetweenNodeLeaseRenewals <= Clock::now();
    });
    const Duration rest = problem.empty() ? 200ms : 2s;
    co_await sleep(client_.loop(), rest);
    co_await wakeup_.wait_at_most(client_.loop(), 1s);
  }
}

Task<Result<Json>> NodeKeeper::apply(const NodePlan& plan) {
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

  if (plan.stand_in && !renewed_.contains(plan.present->meta.uid)) {
    outcome = co_await kube::renew_node_lease(client_, plan.present->meta);
    if (outcome) renewed_[plan.present->meta.uid] = Clock::now();
  }
  if (const Json patch = encode_node_merge_patch(plan); outcome && patch) {
    outcome = co_await client_.patch(node_path(plan.name), kube::PatchType::kMerge, patch);
  }
  if (const Json patch = encode_node_status_patch(plan, WallClock::now()); outcome && patch) {
    outcome = co_await client_.patch(node_path(plan.name) + "/status", kube::PatchType::kStrategic,
                                     patch);
  }
  co_return outcome;
}

}  // namespace minion::scheduler
