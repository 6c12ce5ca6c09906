#pragma once

#include <cstddef>

namespace minion {

// Raises this process's limit on open files as far as it may, and gives the new limit. Under Mesos
// it is inherited from the agent, where systemd makes it 1,024.
std::size_t raise_descriptor_limit();

}  // namespace minion
