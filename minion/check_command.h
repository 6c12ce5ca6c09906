#pragma once

#include "common/base/flags.h"

namespace minion {

// minion check [--json] PATH...    Gives the exit code.
int check_command(const Arguments& arguments);

}  // namespace minion
