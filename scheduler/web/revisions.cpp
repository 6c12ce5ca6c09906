#include "scheduler/web/revisions.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kUpgrading = "upgrading";
constexpr std::string_view kUpgradeFailed = "failed";

using UpgradeCounts = std::map<std::string_view, std::int64_t>;

UpgradeCounts count_upgrades(const Core& core) {
  UpgradeCounts counts{{kUpgrading, 0}, {kUpgradeFailed, 0}};
  for (const auto& [id, agent] : core.agents()) {
    if (const std::string_view state = upgrade_state_of(core, agent); !state.empty())
      ++counts[state];
  }
  return counts;
}

}  // namespace

std::string version_on(const TrackedAgent& agent) {
  return agent.executor() && agent.minion() ? agent.minion()->version : "";
}

Json encode_upgrade_on(const Core& core, const TrackedAgent& agent) {
  const auto upgrade = describe_upgrade(core.settings(), agent);
  return upgrade ? encode_node_upgrade(*upgrade) : Json();
}

std::string_view upgrade_state_of(const Core& core, const TrackedAgent& agent) {
  const auto upgrade = describe_upgrade(core.settings(), agent);
  if (upgrade && !upgrade->progress.empty()) return kUpgrading;
  return upgrade && !upgrade->failure.empty() ? kUpgradeFailed : "";
}

Json encode_upgrades(const Core& core) {
  constexpr std::size_t kMostListed = 100;
  Json list = Json::array();
  for (const auto& [id, agent] : core.agents()) {
    if (list.size() == kMostListed || upgrade_state_of(core, agent).empty()) continue;
    list.push(encode_upgrade_on(core, agent).set("hostname", agent.info().hostname));
  }
  return list;
}

Json encode_upgrade_totals(const Core& core) {
  Json totals = Json::object();
  for (const auto& [state, count] : count_upgrades(core)) totals.set(state, count);
  return totals;
}

void add_revisions(const Core& core, Metrics& metrics) {
  std::map<std::pair<std::string, std::string>, int> minions;
  for (const auto& [id, agent] : core.agents()) {
    if (agent.executor()) ++minions[{agent.revision(), version_on(agent)}];
  }
  for (const auto& [kind, count] : minions) {
    metrics.add("minion_scheduler_minions", "The running minions.", count,
                {{"revision", kind.first}, {"version", kind.second}});
  }
  for (const auto& [state, count] : count_upgrades(core)) {
    metrics.add("minion_scheduler_upgrades",
                "Outdated nodes that are being upgraded, or whose last attempt has failed.",
                static_cast<double>(count), {{"state", std::string(state)}});
  }
}

}  // namespace minion::scheduler
