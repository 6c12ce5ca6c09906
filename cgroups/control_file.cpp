#include "cgroups/control_file.h"

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::cgroups {

ControlFile::ControlFile(const Layout& layout, const std::string& cgroup, std::string_view name,
                         std::string_view controller) {
  if (controller.empty()) controller = name.substr(0, name.find('.'));
  if (const Hierarchy* hierarchy = layout.find(controller)) {
    text_ = read_file(fmt::format("{}{}/{}", hierarchy->mount_point, cgroup, name)).value_or("");
  }
}

std::optional<std::int64_t> ControlFile::number(std::size_t index) const {
  const auto words = split(trim(text_), ' ');
  return index < words.size() ? parse_integer(words[index]) : std::nullopt;
}

std::optional<std::int64_t> ControlFile::field(std::string_view key) const {
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (line.starts_with(key) && line.substr(key.size()).starts_with(' ')) {
      return parse_integer(line.substr(key.size() + 1));
    }
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return std::nullopt;
}

}  // namespace minion::cgroups
