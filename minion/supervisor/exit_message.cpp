#include "minion/supervisor/exit_message.h"

#include "common/base/log.h"
#include "common/base/strings.h"

namespace minion::supervisor {

std::string exit_message(std::string_view output, bool explained) {
  constexpr std::size_t kLongest = 2000;
  const auto lines = split(trim(output), '\n');
  if (lines.empty()) return "";
  const log::Line last = log::parse_line(lines.back());
  if (!last.level || last.level == log::Level::kError) return printable(last.message, kLongest);
  if (!explained) return "";
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const log::Line earlier = log::parse_line(*line);
    if (earlier.level == log::Level::kError) return printable(earlier.message, kLongest);
  }
  return printable(last.message, kLongest);
}

}  // namespace minion::supervisor
