// The promises about Mesos's count of a pod's resources, judged on one host's truth.
#pragma once

#include <optional>
#include <string>

#include "common/contract/resources.h"
#include "host.h"

namespace minion::simulation {

// What the agent's live tasks hold for the pod, extension tasks included.
contract::CpuAndMemory held_for(const Agent& agent, const kube::Uid& pod);

// What finished pods still use on the host, as files in a tmpfs would. It counts for the minion.
Bytes left_by_finished_pods(const Host& host);

// Whether the pod, which has a task on the host, rightly waits for room for its size.
bool lacks_room(const Master& master, const Host& host, const Pod& pod);

// Says how a running pod's size or Mesos's count of it is not yet as it must be, if it is not.
// A pod that has lost an extension task in a fault gets it back only if there is room.
std::optional<std::string> find_miscounted(const Master& master, const Host& host, const Pod& pod,
                                           bool had_damaged_records);

}  // namespace minion::simulation
