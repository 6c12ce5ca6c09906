#pragma once

#include "world.h"

namespace minion::simulation {

// A cluster under churn and faults, and then left in peace. Gives the first promise that it broke.
std::optional<std::string> simulate(std::uint64_t seed, Tally& tally, std::string* trace = nullptr);

}  // namespace minion::simulation
