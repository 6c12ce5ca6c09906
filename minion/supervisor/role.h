#pragma once

#include <cstddef>
#include <string_view>

namespace minion::supervisor {

enum class Role { kExecutor, kProxy };

constexpr std::size_t index_of(Role role) {
  return static_cast<std::size_t>(role);
}

// Also the child's subcommand, and the stem of its log's name.
constexpr std::string_view to_string(Role role) {
  return role == Role::kExecutor ? "executor" : "proxy";
}

}  // namespace minion::supervisor
