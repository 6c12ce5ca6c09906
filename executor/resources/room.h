// Whether a node has room for a pod's new size. No I/O.
#pragma once

#include <optional>
#include <string>

#include "common/contract/resources.h"

namespace minion::executor {

struct Room {
  // What the pod may have now: what Mesos holds for it or, without Mesos, what other pods leave.
  contract::CpuAndMemory available;
  std::optional<contract::CpuAndMemory> capacity;  // What any one pod could have, if that is known.

  bool operator==(const Room&) const = default;
};

// The condition PodResizePending.
struct ResizePending {
  bool infeasible = false;
  std::string message;

  std::string_view reason() const { return infeasible ? "Infeasible" : "Deferred"; }
};

// Returns nothing if there is room. A pod never lacks room for what it has been allocated.
std::optional<ResizePending> check_room(contract::CpuAndMemory wanted,
                                        contract::CpuAndMemory allocated, const Room& room);

}  // namespace minion::executor
