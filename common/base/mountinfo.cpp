#include "common/base/mountinfo.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion {
namespace {

// The kernel writes a space as \040, and likewise a tab, a newline, a backslash or an option's
// comma.
std::string unescape_octal(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 3 >= text.size()) {
      plain += text[i];
      continue;
    }
    const auto digit = [&](std::size_t offset) { return text[i + offset] - '0'; };
    plain += static_cast<char>(digit(1) * 64 + digit(2) * 8 + digit(3));
    i += 3;
  }
  return plain;
}

}  // namespace

// Each line is: ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
std::vector<MountEntry> parse_mountinfo(std::string_view text) {
  std::vector<MountEntry> entries;
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    std::vector<std::string> options = split(dash[3], ',');
    for (std::string& option : options) option = unescape_octal(option);
    const auto says_shared = [](const std::string& tag) { return tag.starts_with("shared:"); };
    entries.push_back({unescape_octal(fields[3]), unescape_octal(fields[4]), dash[1],
                       std::move(options), std::any_of(fields.begin() + 6, dash, says_shared)});
  }
  return entries;
}

}  // namespace minion
