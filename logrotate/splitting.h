// Where a stream is cut into files: at line ends if possible, and always within the size limit.
#pragma once

#include <cstddef>
#include <string_view>

namespace minion::logrotate {

// A longer line may be cut although it would fit in a file. This bounds what is held in memory.
constexpr std::size_t kLongestWholeLine = 1 << 20;

struct FileState {
  std::size_t size = 0;
  std::size_t limit = 0;
  bool mid_line = false;  // The file ends in a line that is not finished.
};

// Whether the rest of an unfinished line is expected soon, is overdue, or will never come.
enum class RestOfLine { kComing, kLate, kNever };

struct WriteStep {
  enum class Kind { kAppend, kRotate, kHold };
  Kind kind;
  std::size_t length = 0;  // Of the bytes to append.

  bool operator==(const WriteStep&) const = default;
};

// Decides whether to append some of the bytes, to rotate first, or to hold them until their line
// ends. It never rotates an empty file.
WriteStep next_step(std::string_view bytes, const FileState& file, RestOfLine rest);

}  // namespace minion::logrotate
