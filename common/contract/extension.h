// How Mesos's count follows a pod's size. A task cannot change, but an executor can hold another
// one: an extension task runs nothing, and only holds resources for its owner, which is a pod or
// the minion itself. The executor asks for one in a UsageReport, the scheduler launches it from an
// offer, and the executor gives the resources back by ending it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/contract/resources.h"
#include "common/kube/meta.h"
#include "common/mesos/ids.h"

namespace minion::contract {

// An extension task has no data. Its id says all of this, since reconciliation tells a restarted
// scheduler nothing else: "extension.OWNER.TOKEN.250m.128Mi", or with ".port31000" at its end.
struct Extension {
  kube::Uid owner;    // Empty for the minion.
  std::string token;  // The executor's name for its request. At most one live task has it.
  CpuAndMemory size;  // Memory in whole MiB. One of the two may be zero.
  int port = 0;       // A host port or node port. A task that holds one holds nothing else.

  bool operator==(const Extension&) const = default;
};

std::string new_extension_token(Random& random);
mesos::TaskId task_id_of(const Extension& extension);
std::optional<Extension> extension_of_task(const mesos::TaskId& task);

struct ExtensionRequest {
  Extension extension;
  // It is for memory that is in use already, so a part of it is better than nothing. Otherwise it
  // is for a resize, which needs all of it.
  bool divisible = false;
  // Tasks that this one is to replace, and that hold nothing which the owner was promised. If Mesos
  // has no room for both, the scheduler ends these, and the executor asks anew for what is in use.
  // The executor cannot decide that, since it cannot tell a full agent from an absent scheduler.
  std::vector<Extension> expendable;

  bool operator==(const ExtensionRequest&) const = default;
};

// Of a pod that has a task, or of the minion. The minion's use is all in its cgroup that is no such
// pod's: its own processes and kernel rules, static pods, and what finished pods left in a tmpfs.
struct OwnerUsage {
  kube::Uid owner;
  CpuAndMemory request;  // What its size is now, by task_size() or the ExecutorInfo.
  Bytes memory_use;      // What the kernel cannot take back.
  CpuAndMemory held;     // By its task, or the executor, and its extension tasks.

  bool operator==(const OwnerUsage&) const = default;
};

Json encode_owner_usage(const OwnerUsage& usage);
OwnerUsage decode_owner_usage(JsonView json);

// A message from the executor, which replaces its last one. It may be lost, so the executor repeats
// it: every kRequestInterval while it has a request, and otherwise every kUsageInterval.
struct UsageReport {
  std::vector<OwnerUsage> owners;
  // At most one for each owner and for each port, the most pressing first.
  std::vector<ExtensionRequest> requests;

  bool operator==(const UsageReport&) const = default;
};

constexpr Duration kRequestInterval = 5s;
constexpr Duration kUsageInterval = 1min;

std::string encode_usage_report(const UsageReport& report);
// Returns nothing for a message of another kind.
std::optional<UsageReport> decode_usage_report(std::string_view data);

}  // namespace minion::contract
