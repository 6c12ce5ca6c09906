// ROOT/minion.lock: an exclusive flock that a supervisor holds for as long as it lives. Others take
// a shared one for an instant, to learn whether it does.
#pragma once

#include <string>

#include "common/base/files.h"

namespace minion::supervisor {

// Makes the directory if it is missing. The error is EWOULDBLOCK when another minion has it.
Result<Fd> lock_root_directory(const std::string& root_dir);

}  // namespace minion::supervisor
