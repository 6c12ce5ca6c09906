// Output for people at a terminal.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion {

using Row = std::vector<std::string>;

// Begins with an empty line, and is empty without rows. An empty cell shows as a dash.
std::string table(const Row& heading, std::vector<Row> rows);

// Both are empty for null.
std::string cell(JsonView value);
std::string age(JsonView value);  // From seconds: "3h20m".

}  // namespace minion
