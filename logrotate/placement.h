// Where a stream is cut into files: at line ends if possible, and always within the size limit.
#pragma once

#include <cstddef>
#include <string_view>

namespace minion::logrotate {

// A longer line may be cut although it would fit in a file. This bounds what is held in memory.
constexpr std::size_t kLongestWholeLine = 1 << 20;

struct Fill {
  std::size_t size = 0;
  std::size_t limit = 0;
  bool mid_line = false;  // The file ends in a line that is not finished.
};

// What is known of the rest of an unfinished line.
enum class Rest { kComing, kLate, kNever };

struct Placement {
  enum class Kind { kAppend, kRotate, kHold };
  Kind kind;
  std::size_t length = 0;  // Of the bytes to append.

  bool operator==(const Placement&) const = default;
};

// The next thing to do with some bytes. It never rotates an empty file.
Placement place(std::string_view bytes, const Fill& file, Rest rest);

}  // namespace minion::logrotate
