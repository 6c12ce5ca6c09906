#pragma once

#include <string_view>

namespace minion::executor {

// The executable file that pause/main.cpp builds.
std::string_view pause_program();

}  // namespace minion::executor
