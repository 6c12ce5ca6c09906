// Paths as text. No I/O.
#pragma once

#include <string>
#include <string_view>

namespace minion {

// The shortest spelling of a path: no doubled or trailing slash, no ".", and no ".." that has a
// name or the root before it. A relative path stays relative, and is empty if nothing is left.
std::string clean_path(std::string_view path);

}  // namespace minion
