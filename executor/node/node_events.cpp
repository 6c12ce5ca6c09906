#include "executor/node/node_events.h"

#include <algorithm>

namespace minion::executor {
namespace {

bool is_shown_ready(const NodeObject& node) {
  return std::ranges::any_of(node.conditions, [](const kube::Condition& condition) {
    return condition.type == "Ready" && condition.holds;
  });
}

}  // namespace

std::vector<NodeEvent> node_events(const NodeObject& before, const NodeObject& after) {
  const std::string& name = after.meta.name;
  std::vector<NodeEvent> events;
  const auto status_is_now = [&](const char* reason) {
    events.push_back({reason, fmt::format("Node {} status is now: {}", name, reason)});
  };
  if (!before.boot_id.empty() && !after.boot_id.empty() && before.boot_id != after.boot_id) {
    events.push_back({"Rebooted",
                      fmt::format("Node {} has been rebooted, boot id: {}", name, after.boot_id),
                      true});
  }
  if (is_shown_ready(before) != is_shown_ready(after)) {
    status_is_now(is_shown_ready(after) ? "NodeReady" : "NodeNotReady");
  }
  if (before.cordoned != after.cordoned) {
    status_is_now(after.cordoned ? "NodeNotSchedulable" : "NodeSchedulable");
  }
  return events;
}

}  // namespace minion::executor
