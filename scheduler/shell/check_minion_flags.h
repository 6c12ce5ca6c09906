#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"

namespace minion::scheduler {

// Runs the minion program with --dry-run, so that a bad flag is reported once here and not by every
// agent. A program that cannot run on this host passes.
Result<> check_minion_flags(int program, std::vector<std::string> arguments);

}  // namespace minion::scheduler
