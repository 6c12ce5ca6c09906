// Goes through the fields of a text without copying them.
#pragma once

#include <algorithm>
#include <string_view>

namespace minion::executor {

// Gives what comes before the first separator, and removes both.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

}  // namespace minion::executor
