// Runs nft and iptables.
#pragma once

#include <string>
#include <vector>

#include "common/base/task.h"

namespace minion {

// Fails with the first line that the program printed unless it exits with 0, and with ENOENT if it
// is neither on PATH nor in the sbin directories. Cancelling kills it.
Task<Result<>> run_program(Loop& loop, std::vector<std::string> command, std::string input = "");

}  // namespace minion
