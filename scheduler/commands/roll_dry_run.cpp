// `minion-scheduler roll --dry-run` says which way each node would be upgraded, and why.
#include <algorithm>

#include "scheduler/commands/outdated_node.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// A new scheduler hears from its minions a batch at a time. This waits while more keep coming.
Task<Result<std::vector<Node>>> nodes_with_plans(Operation& operation, mesos::ExecutorId current) {
  constexpr Duration kLongestSilence = 15s;
  const auto lacks_plan = [&current](const Node& node) {
    return is_outdated(node, current) && !upgrade_of(node, current) &&
           !node.has_taint(kUnreachableTaint);
  };
  std::ptrdiff_t fewest = PTRDIFF_MAX;
  for (TimePoint deadline;;) {
    const TimePoint begun = Clock::now();
    auto nodes = co_await operation.our_nodes();
    if (!nodes) co_return nodes;
    const std::ptrdiff_t lacking = std::ranges::count_if(*nodes, lacks_plan);
    if (lacking < fewest) deadline = Clock::now() + kLongestSilence;
    fewest = std::min(fewest, lacking);
    if (lacking == 0 || Clock::now() >= deadline) co_return nodes;
    const Duration pause = 250ms + (Clock::now() - begun);
    co_await sleep(operation.loop(), pause);
  }
}

Task<Result<std::string>> forecast(Operation& operation, Node node, mesos::ExecutorId current,
                                   RollOptions options) {
  if (!node.meta.annotations.contains(contract::kExecutorIdAnnotation))
    co_return "no minion runs there";
  if (!is_outdated(node, current)) co_return "up to date";
  if (node.has_taint(kUnreachableTaint))
    co_return "left as it is, because its agent is unreachable";
  std::optional<NodeUpgrade> upgrade = upgrade_of(node, current);
  if (options.evict) upgrade = {.plan = {UpgradeMethod::kEviction, "--evict is given"}};
  if (!upgrade) co_return "not known, because its minion has not answered the scheduler";

  std::string text =
      fmt::format("{}, because {}", to_string(upgrade->plan.method), upgrade->plan.reason);
  if (!upgrade->failure.empty()) text += "; the last attempt failed: " + upgrade->failure;
  if (upgrade->plan.method == UpgradeMethod::kInPlace) co_return text;
  const auto pods = co_await pods_to_evict(operation, node.meta.name);
  if (!pods) co_return fail(pods.error());
  const auto why = reason_to_spare(*pods, options);
  co_return why ? fmt::format("{}; but it would be left as it is, since {}", text, *why) : text;
}

}  // namespace

Task<Result<>> show_roll(Operation& operation, RollOptions options) {
  const auto leader = co_await operation.wait_for_leader();
  if (!leader) co_return fail(leader.error());
  say(fmt::format("The scheduler at {} starts the executor {}.", leader->address,
                  leader->executor));
  const auto nodes = co_await nodes_with_plans(operation, leader->executor);
  if (!nodes) co_return fail(nodes.error());
  for (const Node& node : *nodes) {
    const auto text = co_await forecast(operation, node, leader->executor, options);
    if (!text) co_return fail(text.error());
    say(fmt::format("{}: {}", node.meta.name, *text));
  }
  co_return Result<>();
}

}  // namespace minion::scheduler
