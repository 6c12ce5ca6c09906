#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion {

std::string base64_encode(std::string_view bytes);

// Reads padded standard base64, ignoring white space.
Result<std::string> base64_decode(std::string_view text);

std::string sha256_hex(std::string_view bytes);

}  // namespace minion
