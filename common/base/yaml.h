// YAML and JSON files as Kubernetes reads them, and as people save them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/result.h"

namespace minion {

struct YamlDocument {
  Json value;
  // The line of each value, by its path: "" for the document, "spec.containers[0].name" within it.
  std::map<std::string, int, std::less<>> lines;

  // The line of the value at `path`, or else of the nearest value that contains it.
  int line_of(std::string_view path) const;
};

// Reads every document in a file's bytes, skipping the empty ones. Errors begin with "line N: "
// where there is a line to name.
Result<std::vector<YamlDocument>> parse_yaml(std::string_view bytes);

// Reads a file that holds at most one document; an empty file gives null. Errors name the file.
Result<YamlDocument> read_yaml_file(const std::string& path);

}  // namespace minion
