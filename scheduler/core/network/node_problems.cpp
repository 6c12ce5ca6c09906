#include "scheduler/core/network/node_problems.h"

#include "common/base/strings.h"

namespace minion::scheduler {
namespace {

// A node writes the message, and callers without a login read it.
constexpr std::size_t kLongestConditionMessage = 400;

}  // namespace

std::vector<std::string> find_node_network_problems(const AgentTable& agents) {
  std::vector<std::string> problems;
  for (const auto& [field, what] :
       {std::pair(&Node::network_condition, "the pod network does not work"),
        std::pair(&Node::policy_condition, "a NetworkPolicy is not enforced")}) {
    const Node* first = nullptr;
    std::size_t count = 0;
    for (const auto& [id, agent] : agents) {
      const Node* node = agent.executor() ? agent.node().get() : nullptr;
      if (node == nullptr || !is_false(node->*field)) continue;
      if (count++ == 0) first = node;
    }
    if (first == nullptr) continue;
    problems.push_back(fmt::format("{} on {}: {}", what, count_nodes(count, first->meta.name),
                                   printable((first->*field)->message, kLongestConditionMessage)));
  }
  return problems;
}

}  // namespace minion::scheduler
