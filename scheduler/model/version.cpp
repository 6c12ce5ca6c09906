#include "scheduler/model/version.h"

#include "common/base/strings.h"

namespace minion::scheduler {

std::optional<Release> Release::parse(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  const std::vector<std::string> parts = split(text, '.');
  if (parts.size() < 3) return std::nullopt;
  const auto first = parse_integer(parts[0]);
  const auto second = parse_integer(parts[1]);
  if (!first || !second) return std::nullopt;
  return Release{static_cast<int>(*first), static_cast<int>(*second)};
}

}  // namespace minion::scheduler
