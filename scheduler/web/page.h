#pragma once

#include <optional>

#include "common/http/server.h"

namespace minion::scheduler {

// One of the files in web/page, which are built into the program. They hold no data.
std::optional<http::Reply> page_file(std::string_view path);

}  // namespace minion::scheduler
