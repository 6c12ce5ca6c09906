// What the scheduler and an executor tell each other to move a running minion to another revision.
//
// Any of these framework messages may be lost, so the scheduler repeats its own. The executor
// answers each with a RevisionReport, and also sends one when it subscribes and when an upgrade
// moves on. The two ends are of different releases, so a field may be added but never changed.
#pragma once

#include <optional>

#include "common/base/time.h"
#include "common/contract/resources.h"
#include "common/contract/revision.h"

namespace minion::contract {

// What Mesos must hold for a minion and its static pods, besides the minion task.
struct MinionNeeds {
  CpuAndMemory size;
  std::vector<int> ports;

  bool operator==(const MinionNeeds&) const = default;
};

struct UpgradeOrder {
  std::string attempt;  // A minion tries an order once, however often it comes.
  Revision revision;
  std::string program_url;
  Bytes program_size;
  std::string static_pods;  // Their zip, as in ExecutorInfo.data.
  MinionNeeds needs;
  Duration min_ready{};  // For how long the new minion must be healthy to be accepted.
  Duration timeout{};    // For each stage.

  bool operator==(const UpgradeOrder&) const = default;
};

// A minion refuses a larger program, so that no order can fill an agent's disk.
constexpr Bytes kLargestProgram = mebibytes(1024);

Json encode_order(const UpgradeOrder& order);
// Fails for a message of another kind too.
Result<UpgradeOrder> decode_order(JsonView json);

// Asks for a RevisionReport.
struct RevisionQuery {
  std::string called_off;  // An attempt that the minion is to drop, at whatever stage.
};

Json encode_query(const RevisionQuery& query);
std::optional<RevisionQuery> decode_query(JsonView json);

enum class UpgradeStage { kDownloading, kWaitingForMesos, kWaitingForPods, kOnTrial, kFailed };
std::string_view to_string(UpgradeStage stage);

struct UpgradeStatus {
  std::string attempt;
  std::string revision;
  UpgradeStage stage = UpgradeStage::kFailed;
  std::string message;  // What it waits for, or why it has failed.

  // "on trial: static pod kube-system/logs-agent-1 is not ready"
  std::string str() const;
  bool operator==(const UpgradeStatus&) const = default;
};

Json encode_upgrade_status(const std::optional<UpgradeStatus>& status);
std::optional<UpgradeStatus> decode_upgrade_status(JsonView json);

// During a trial, all but `upgrade` are still those of the revision that was accepted last.
struct RevisionReport {
  Revision revision;
  std::string version;
  StringMap pod_flags;  // The values of kPodFlags, which may come from the agent or be defaults.
  std::optional<UpgradeStatus> upgrade;

  bool operator==(const RevisionReport&) const = default;
};

Json encode_revision_report(const RevisionReport& report);
std::optional<RevisionReport> decode_revision_report(JsonView json);

}  // namespace minion::contract
