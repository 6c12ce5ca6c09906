// The writes that turn a Service's slices into the planned ones. Proxies act on each write at once,
// so their order must leave the Service a ready backend at every step.
#pragma once

#include "scheduler/core/endpoints/plan_slices.h"

namespace minion::scheduler {

struct SliceWrite {
  enum Verb { kReplace, kCreate, kRemove };

  Verb verb;
  std::string name;
  Json body;
  std::string version_before;  // Of a slice that is replaced.
};

// Both maps are by name.
std::vector<SliceWrite> plan_writes(std::map<std::string, Json> wanted,
                                    const std::map<std::string, const Slice*>& present);

}  // namespace minion::scheduler
