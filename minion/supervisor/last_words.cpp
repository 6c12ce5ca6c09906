#include "minion/supervisor/last_words.h"

#include "common/base/strings.h"
#include "common/base/time.h"

namespace minion::supervisor {
namespace {

struct Message {
  std::string_view level;  // Empty for a line that did not come from the logger.
  std::string_view text;
};

Message parse_message(std::string_view line) {
  const auto space = line.find(' ');
  if (space == std::string_view::npos || !parse_time(line.substr(0, space))) return {"", line};
  const std::string_view rest = line.substr(space + 1);
  const std::string_view level = rest.substr(0, rest.find(' '));
  return {level, trim(rest.substr(level.size()))};
}

}  // namespace

std::string last_words(std::string_view output, bool explained) {
  constexpr std::size_t kLongest = 2000;
  const auto lines = split(trim(output), '\n');
  if (lines.empty()) return "";
  const Message last = parse_message(lines.back());
  if (last.level.empty() || last.level == "ERROR") return printable(last.text, kLongest);
  if (!explained) return "";
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const Message message = parse_message(*line);
    if (message.level == "ERROR") return printable(message.text, kLongest);
  }
  return printable(last.text, kLongest);
}

}  // namespace minion::supervisor
