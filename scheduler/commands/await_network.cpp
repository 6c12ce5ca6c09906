#include "scheduler/commands/await_network.h"

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenLooks = 100ms;
constexpr Duration kNoticeableWait = 1s;
// The peers of a node take a moment to learn of its new minion.
constexpr Duration kTimeToRecover = 3s;
// On a network that the first release has too, a minion that is silent for this long is of that.
constexpr Duration kTimeToReport = 15s;

bool has_reachable_minion(const Node& node) {
  return node.meta.annotations.contains(contract::kExecutorIdAnnotation) &&
         !node.has_taint(kUnreachableTaint);
}

bool is_sure_to_report(const Node& node) {
  return node.network() == contract::kOverlayNetwork || node.network() == contract::kCniNetwork;
}

}  // namespace

std::optional<std::string> network_failure_of(const Node& node) {
  if (!has_reachable_minion(node) || !is_false(node.network_condition)) return std::nullopt;
  return "its pod network does not work: " + printable(node.network_condition->message, 1000);
}

Task<Result<>> NetworkWaiter::wait(std::string node_name, TimePoint deadline, Callback on_waiting) {
  const TimePoint begun = Clock::now();
  for (TimePoint last_without_failure = begun;;) {
    const auto found = co_await operation_.find_node(node_name);
    const TimePoint now = Clock::now();
    if (found) {
      const std::optional<Node>& node = *found;
      if (!node || !has_reachable_minion(*node)) co_return Result<>();
      if (const auto failure = network_failure_of(*node)) {
        if (now >= std::min(last_without_failure + kTimeToRecover, deadline)) {
          co_return fail("{}", *failure);
        }
      } else if (node->network_condition) {
        co_return Result<>();
      } else if (!is_sure_to_report(*node) &&
                 (program_is_silent_ || now >= std::min(begun + kTimeToReport, deadline))) {
        program_is_silent_ = true;
        co_return Result<>();
      } else {
        last_without_failure = now;
      }
    }
    if (now >= deadline) {
      co_return fail(
          "its new minion has not set the Node's condition {} in time; see `minion status` there, "
          "or give a longer --timeout",
          contract::kPodNetworkCondition);
    }
    if (on_waiting && now >= begun + kNoticeableWait) std::exchange(on_waiting, nullptr)();
    co_await sleep(operation_.loop(), kBetweenLooks);
  }
}

}  // namespace minion::scheduler
