// A file in which an executor leaves the next one something that the API server has told it.
// These may hold secrets, so they belong in the instance's memory-backed directory.
#pragma once

#include <optional>
#include <string>

#include "common/base/json.h"

namespace minion::executor {

// The file's text.
std::string encode_checkpoint(JsonView content);

// Makes the directory too. After a failure there is no file, which is better than an outdated one.
Result<> write_checkpoint(const std::string& path, std::string_view text);

// Gives nothing for a file that is missing. One that is damaged, or of a version that this program
// does not know, is logged and removed.
std::optional<Json> read_checkpoint(const std::string& path);

void remove_checkpoint(const std::string& path);

}  // namespace minion::executor
