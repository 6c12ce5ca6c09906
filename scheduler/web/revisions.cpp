#include "scheduler/web/revisions.h"

namespace minion::scheduler {

std::string version_on(const TrackedAgent& agent) {
  return agent.executor() && agent.minion() ? agent.minion()->version : "";
}

Json encode_upgrade_on(const Core& core, const TrackedAgent& agent) {
  const auto upgrade = describe_upgrade(core.settings(), agent);
  return upgrade ? encode_node_upgrade(*upgrade) : Json();
}

Json encode_upgrade_totals(const Core& core) {
  int under_way = 0;
  int failed = 0;
  for (const auto& [id, agent] : core.agents()) {
    const auto upgrade = describe_upgrade(core.settings(), agent);
    if (upgrade && !upgrade->progress.empty()) ++under_way;
    if (upgrade && !upgrade->failure.empty()) ++failed;
  }
  return Json::object({{"underWay", under_way}, {"failed", failed}});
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
  const Json totals = encode_upgrade_totals(core);
  for (const auto& [state, key] : {std::pair("under_way", "underWay"), {"failed", "failed"}}) {
    metrics.add("minion_scheduler_upgrades",
                "Outdated nodes that are being upgraded, or whose last attempt has failed.",
                totals[key].number(), {{"state", state}});
  }
}

}  // namespace minion::scheduler
