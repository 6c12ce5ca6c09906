#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"

namespace minion::scheduler {

// Has the minion program read its arguments here, so that a mistake is reported once and not by
// every agent. A program that cannot run on this host passes.
Result<> try_arguments(int program, std::vector<std::string> arguments);

}  // namespace minion::scheduler
