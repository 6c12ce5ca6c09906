// A file's time of modification, which the records of images use as the time of their last use.
#pragma once

#include <optional>
#include <string>

#include "common/base/time.h"

namespace minion::executor::images {

std::optional<WallTime> modified_time(const std::string& path);
void set_modified_time(const std::string& path, WallTime time);

}  // namespace minion::executor::images
