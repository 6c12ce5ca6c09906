#include "logrotate/placement.h"

#include <algorithm>
#include <cstring>

namespace minion::logrotate {

Placement place(std::string_view bytes, const Fill& file, Rest rest) {
  using enum Placement::Kind;
  if (file.size >= file.limit) return {kRotate};
  const std::size_t room = file.limit - file.size;
  // Far from the limit no byte needs to be looked at.
  if (bytes.size() + kLongestWholeLine <= room) return {kAppend, bytes.size()};

  const std::size_t fitting = std::min(bytes.size(), room);
  if (const auto* end = static_cast<const char*>(memrchr(bytes.data(), '\n', fitting))) {
    return {kAppend, static_cast<std::size_t>(end - bytes.data()) + 1};
  }
  // A new file would not keep this line whole either.
  if (file.size == 0 || file.mid_line) return {kAppend, fitting};
  if (bytes.size() > room) return {kRotate};
  if (rest == Rest::kComing) return {kHold};

  // The line must be shown before its length is known, so it starts where it is likely to fit.
  constexpr std::size_t kAmpleRoom = 64 << 10;
  if (rest == Rest::kLate && room < std::min(file.limit / 2, kAmpleRoom)) return {kRotate};
  return {kAppend, fitting};
}

}  // namespace minion::logrotate
