// Facts about this process.
#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
// Starting again cannot help until someone mends the configuration or the host (EX_CONFIG).
constexpr int kExitMisconfigured = 78;

// The executor's shutdown ran out of time. It is not started again, and the minion exits with 1.
constexpr int kExitUnfinished = 75;

// For a failure to start: kExitFailure if its cause may pass by itself, else kExitMisconfigured.
int exit_code_for(const Error& error);

// The first call in every main().
void prepare_process();

std::string_view version();

// The variable's value, or nothing.
std::string environment_variable(const std::string& name);

}  // namespace minion
