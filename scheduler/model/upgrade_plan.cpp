#include "scheduler/model/upgrade_plan.h"

#include <algorithm>
#include <set>

#include "common/base/enums.h"
#include "scheduler/model/find_in.h"
#include "scheduler/model/minion_flags.h"

namespace minion::scheduler {
namespace {

std::set<std::string> flags_that_differ(const StringMap& before, const StringMap& after) {
  std::vector<std::pair<std::string, std::string>> differences;
  std::ranges::set_symmetric_difference(before, after, std::back_inserter(differences));
  std::set<std::string> names;
  for (const auto& [name, value] : differences) names.insert(name);
  return names;
}

// `from` is the value that the running minion has, from whatever source.
std::optional<std::string> conflict_with_pods(const std::string& flag, const std::string* from,
                                              const std::string* to) {
  if (std::ranges::count(contract::kPodFlags, flag) == 0) return std::nullopt;
  if (from == nullptr) return fmt::format("the running minion has no --{}", flag);
  if (to == nullptr) {
    // What the agent would use in its place is not known here.
    if (contract::suits_running_pods(flag, *from, "(unknown)")) return std::nullopt;
    return fmt::format("--{} is no longer given", flag);
  }
  if (contract::suits_running_pods(flag, *from, *to)) return std::nullopt;
  return contract::describe_flag_change(flag, *from, *to);
}

}  // namespace

std::string_view to_string(UpgradeMethod method) {
  return method == UpgradeMethod::kInPlace ? "in place" : "by eviction";
}

bool reports_revision(const mesos::Executor& executor) {
  if (!executor.info) return false;
  return std::ranges::any_of(
      (*executor.info)["command"]["environment"]["variables"].items(),
      [](JsonView variable) { return variable["name"].text() == contract::kRevisionVariable; });
}

UpgradePlan plan_upgrade(const ExecutorTemplate& wanted, const mesos::Executor& executor,
                         const contract::RevisionReport& running) {
  if ((*wanted.info)["command"]["user"] != (*executor.info)["command"]["user"]) {
    return {UpgradeMethod::kEviction, "--mesos-user changes"};
  }
  if (wanted.revision.id == running.revision.id) {
    return {UpgradeMethod::kInPlace, "it only has to end the trial of another revision"};
  }
  std::vector<std::string> changes;
  if (wanted.revision.program_digest != running.revision.program_digest) {
    changes.emplace_back("the program");
  }
  if (wanted.revision.static_pods_digest != running.revision.static_pods_digest) {
    changes.emplace_back("the static pods");
  }
  std::vector<std::string> conflicts;
  const StringMap flags = flags_in(wanted.revision.arguments);
  for (const std::string& flag : flags_that_differ(flags_in(running.revision.arguments), flags)) {
    const auto conflict =
        conflict_with_pods(flag, find_in(running.pod_flags, flag), find_in(flags, flag));
    if (conflict) conflicts.push_back(*conflict);
    changes.push_back("--" + flag);
  }
  if (!conflicts.empty()) {
    return {UpgradeMethod::kEviction,
            join(conflicts, " and ") + ", which running pods cannot follow"};
  }
  const std::string what = changes.empty() ? "the minion's size" : printable(join(changes, ", "));
  return {UpgradeMethod::kInPlace, "running pods can follow what changes: " + what};
}

Json encode_node_upgrade(const NodeUpgrade& upgrade) {
  return Json::object({{"to", upgrade.to},
                       {"method", to_string(upgrade.plan.method)},
                       {"reason", upgrade.plan.reason}})
      .set_unless_empty("progress", upgrade.progress)
      .set_unless_empty("failure", upgrade.failure);
}

std::optional<NodeUpgrade> decode_node_upgrade(std::string_view annotation) {
  const Json json = Json::parse(annotation).value_or(Json());
  const auto method = parse_enum(json["method"].text(), UpgradeMethod::kEviction);
  if (!method) return std::nullopt;
  return NodeUpgrade{json["to"].string(),
                     {*method, json["reason"].string()},
                     json["progress"].string(),
                     json["failure"].string()};
}

}  // namespace minion::scheduler
