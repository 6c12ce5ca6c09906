// The file in which a container leaves its termination message.
#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion::executor {

// Gives the path of an empty file that any user may write. Of the container's earlier files only
// that of the attempt before is kept.
Result<std::string> make_message_file(const std::string& pod_dir, std::string_view container,
                                      int attempt);

// Its last 4 KiB, or nothing.
std::string read_message_file(const std::string& pod_dir, std::string_view container, int attempt);

}  // namespace minion::executor
