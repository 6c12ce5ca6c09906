#include "common/contract/port_ranges.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::contract {

Result<PortRanges> PortRanges::parse(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  PortRanges parsed;
  for (const std::string& piece : split(text, ',')) {
    const std::size_t dash = piece.find('-');
    const auto first = parse_integer(trim(piece.substr(0, dash)));
    const auto last =
        dash == std::string::npos ? first : parse_integer(trim(piece.substr(dash + 1)));
    if (!first || !last || *first > *last || *last > 65535) {
      return fail("\"{}\" is not a range of ports such as 31000-32000", printable(piece));
    }
    parsed.ranges_.emplace_back(static_cast<int>(*first), static_cast<int>(*last));
  }
  return parsed;
}

bool PortRanges::contains(int port) const {
  return std::ranges::any_of(
      ranges_, [port](const auto& range) { return range.first <= port && port <= range.second; });
}

std::size_t PortRanges::size() const {
  std::size_t count = 0;
  for (const auto& [first, last] : ranges_) count += static_cast<std::size_t>(last - first + 1);
  return count;
}

std::string PortRanges::str() const {
  std::vector<std::string> pieces;
  for (const auto& [first, last] : ranges_) pieces.push_back(fmt::format("{}-{}", first, last));
  return join(pieces, ",");
}

}  // namespace minion::contract
