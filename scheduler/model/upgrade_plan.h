// Decides whether a minion can move to the scheduler's revision under its running pods. No I/O.
#pragma once

#include "common/contract/upgrade.h"
#include "common/mesos/scheduler_api.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

enum class UpgradeMethod { kInPlace, kEviction };
std::string_view to_string(UpgradeMethod method);

struct UpgradePlan {
  UpgradeMethod method = UpgradeMethod::kEviction;
  std::string reason;  // It completes "because ...".
};

// Whether its minion tells the scheduler which revision it runs, and takes orders to upgrade.
bool reports_revision(const mesos::Executor& executor);

UpgradePlan plan_upgrade(const ExecutorTemplate& wanted, const mesos::Executor& executor,
                         const contract::RevisionReport& running);

// What an outdated Node's kUpgradeAnnotation says, as JSON. `roll` and the page read it.
struct NodeUpgrade {
  std::string to;  // A revision.
  UpgradePlan plan;
  std::string progress;  // Empty unless it is under way.
  std::string failure;   // Of the last attempt.
};

Json encode_node_upgrade(const NodeUpgrade& upgrade);
std::optional<NodeUpgrade> decode_node_upgrade(std::string_view annotation);

}  // namespace minion::scheduler
