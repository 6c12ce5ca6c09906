#include "logrotate/splitting.h"

#include <algorithm>
#include <cstring>

namespace minion::logrotate {

WriteStep next_step(std::string_view bytes, const FileState& file, RestOfLine rest) {
  using enum WriteStep::Kind;
  if (file.size >= file.limit) return {kRotate};
  const std::size_t room = file.limit - file.size;
  // While the file is far from its limit, there is no need to look for line ends.
  if (bytes.size() + kLongestWholeLine <= room) return {kAppend, bytes.size()};

  const std::size_t fitting = std::min(bytes.size(), room);
  if (const auto* end = static_cast<const char*>(memrchr(bytes.data(), '\n', fitting))) {
    return {kAppend, static_cast<std::size_t>(end - bytes.data()) + 1};
  }
  // A new file would not keep this line whole either.
  if (file.size == 0 || file.mid_line) return {kAppend, fitting};
  if (bytes.size() > room) return {kRotate};
  if (rest == RestOfLine::kComing) return {kHold};

  // An overdue line is written before its length is known. If this file has little room left, the
  // line starts a new one, where it is more likely to fit.
  constexpr std::size_t kAmpleRoom = 64 << 10;
  if (rest == RestOfLine::kLate && room < std::min(file.limit / 2, kAmpleRoom)) return {kRotate};
  return {kAppend, fitting};
}

}  // namespace minion::logrotate
