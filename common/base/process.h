// Facts about this process.
#pragma once

#include <string>
#include <string_view>

namespace minion {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
// Starting again cannot help until someone mends the configuration or the host (EX_CONFIG).
constexpr int kExitMisconfigured = 78;

// The first call in every main().
void prepare_process();

std::string_view version();

// The variable's value, or nothing.
std::string environment_variable(const std::string& name);

}  // namespace minion
