// The text of one of a cgroup's files. A file that cannot be read is empty.
#pragma once

#include <optional>
#include <string>

#include "cgroups/layout.h"

namespace minion::cgroups {

class ControlFile {
 public:
  // `controller` is needed only for a file whose name does not begin with it.
  ControlFile(const Layout& layout, const std::string& cgroup, std::string_view name,
              std::string_view controller = "");

  const std::string& text() const { return text_; }
  // Gives nothing for "max".
  std::optional<std::int64_t> number(std::size_t index = 0) const;
  // For a file of "KEY NUMBER" lines.
  std::optional<std::int64_t> field(std::string_view key) const;

 private:
  std::string text_;
};

}  // namespace minion::cgroups
