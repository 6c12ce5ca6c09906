// How much of an ExtensionRequest an offer can meet.
#pragma once

#include "common/contract/extension.h"

namespace minion::scheduler {

// The size of the extension task to launch out of `free`, or nothing if none is worth launching.
std::optional<contract::CpuAndMemory> size_of_grant(const contract::ExtensionRequest& request,
                                                    contract::CpuAndMemory free);

}  // namespace minion::scheduler
