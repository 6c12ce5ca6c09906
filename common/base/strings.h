#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace minion {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// Keeps empty pieces, so "a,,b" has three; empty text has none.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
// "a, b, c and 2 more"
std::string join_some(const std::vector<std::string>& pieces, std::size_t most);

// The whole text must be a decimal integer that fits.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Outside text made fit for one line of a message: controls and what is not UTF-8 are escaped,
// and the length is capped.
std::string printable(std::string_view text, std::size_t max_length = 512);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> closest_match(std::string_view word,
                                         const std::vector<std::string>& candidates);

}  // namespace minion
