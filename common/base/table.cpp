#include "common/base/table.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion {

std::string table(const Row& heading, std::vector<Row> rows) {
  if (rows.empty()) return "";
  rows.insert(rows.begin(), heading);
  std::vector<std::size_t> widths(heading.size());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? "-" : printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text += fmt::format("{:{}}  ", row[i], widths[i]);
    }
    text += row.back() + "\n";
  }
  return text;
}

std::string cell(JsonView value) {
  return value ? value.string(value.dump()) : "";
}

std::string age(JsonView value) {
  return value ? age(std::chrono::seconds(value.integer())) : "";
}

std::string age(std::chrono::seconds time) {
  const std::int64_t seconds = time.count();
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{}h{}m", seconds / 3600, seconds % 3600 / 60);
  return fmt::format("{}d{}h", seconds / 86400, seconds % 86400 / 3600);
}

}  // namespace minion
