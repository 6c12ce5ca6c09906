#pragma once

#include <string_view>

#include "common/base/result.h"
#include "common/base/strings.h"

namespace minion {

// The inverse of to_string(), for an enum whose values run from 0 to `last`.
template <class Enum>
Result<Enum> parse_enum(std::string_view text, Enum last) {
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    if (to_string(static_cast<Enum>(number)) == text) return static_cast<Enum>(number);
  }
  return fail("\"{}\" is not a known value", printable(text));
}

}  // namespace minion
