// What the scheduler and the executor tell each other through Mesos. Anyone who can see the
// master's state can read it, so it holds no secret and no pod spec.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/random.h"
#include "common/contract/resources.h"
#include "common/kube/meta.h"
#include "common/mesos/ids.h"

namespace minion::contract {

// "pod.UID.RANDOM": it contains the pod's UID, and is never used twice.
mesos::TaskId new_task_id(const kube::Uid& pod, Random& random);
std::optional<kube::Uid> pod_of_task(const mesos::TaskId& task);

// "minion.RANDOM", for the task that has no pod and lasts as long as the executor.
mesos::TaskId new_minion_task_id(Random& random);
bool is_minion_task(const mesos::TaskId& task);

// The pod's annotation that holds the port's host port.
std::string port_annotation(const kube::ContainerPort& port);

// TaskInfo.data, which the executor sends back as the data of TASK_STARTING and TASK_RUNNING.
struct Placement {
  kube::Uid pod_uid;  // Empty for the minion task.
  std::string pod_namespace;
  std::string pod_name;
  std::string node_name;
  std::string node_ip;
  mesos::OfferId offer;
  std::vector<kube::ContainerPort> ports;  // Those that have a host port, fixed or assigned.
  Defaults defaults;                       // The ones that sized this task.
  StringMap annotations;  // For the Binding, which another scheduler's process may have to make.

  bool operator==(const Placement&) const = default;
};

std::string encode_placement(const Placement& placement);
Result<Placement> decode_placement(std::string_view data);

// The data of a terminal update from the executor. The status's message says it in words.
enum class TaskEndReason {
  kPodEnded,     // The pod has ended, and must not get another task.
  kNoPod,        // The pod never ran under this task, which may be replaced.
  kAgentUnfit,   // The same, and no pod can run on this agent until it is mended.
  kPortTaken,    // Nothing of the pod ran, since a host port that was chosen for it is in use.
  kRefused,      // The minion does not support the pod, which waits for another revision.
  kLeftNothing,  // Of the minion task. The minion is ending, and the agent has no pod's files.
};

std::string encode_end_reason(TaskEndReason ending);
std::optional<TaskEndReason> decode_end_reason(std::string_view data);

}  // namespace minion::contract
