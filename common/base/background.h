#pragma once

#include <functional>

#include "common/base/task.h"

namespace minion {

// Runs slow, blocking work on a thread of its own, so that the loop goes on. Cancelling the task
// does not stop the work, which must therefore own all that it touches.
Task<Result<>> in_background(Loop& loop, std::function<Result<>()> work);

}  // namespace minion
