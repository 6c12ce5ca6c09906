#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion {

// A text file, however an editor or a shell saved it, as UTF-8 with "\n" for line ends and no byte
// order marks. It may be in UTF-8, UTF-16 or UTF-32. Errors begin with "line N: ".
Result<std::string> decode_text(std::string_view bytes);

// The size of the UTF-8 character with which the text begins, or 0 if that is not a valid one.
std::size_t utf8_character_size(std::string_view text);

}  // namespace minion
