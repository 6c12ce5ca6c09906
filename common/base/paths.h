// Paths as text. No I/O.
#pragma once

#include <string>
#include <string_view>

namespace minion {

// The shortest spelling of a path: no doubled or trailing slash, no ".", and no ".." that has a
// name or the root before it. A relative path stays relative, and is empty if nothing is left.
std::string clean_path(std::string_view path);

// Whether `path` is `directory` or lies beneath it. Both must be clean.
bool is_within(std::string_view path, std::string_view directory);

}  // namespace minion
