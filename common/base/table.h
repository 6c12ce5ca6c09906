// Output for people at a terminal.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion {

using Row = std::vector<std::string>;

// Begins with an empty line, and is empty without rows. An empty cell shows as a dash.
std::string table(const Row& heading, std::vector<Row> rows);

std::string age(std::chrono::seconds time);  // "3h20m"

// Both are empty for null.
std::string cell(JsonView value);
std::string age(JsonView value);  // From seconds.

}  // namespace minion
