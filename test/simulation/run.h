#pragma once

#include "world.h"

namespace minion::simulation {

// Runs a cluster under churn and faults, and then lets it recover. Returns the first promise that
// was broken. The executors keep their files beneath `directory`.
std::optional<std::string> simulate(std::uint64_t seed, const std::string& directory,
                                    Counts& counts, std::string* trace = nullptr);

}  // namespace minion::simulation
