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
  // How each number and boolean was written, where JSON would write it otherwise: "yes", "1.10".
  StringMap spellings;

  // The line of the value at `path`, or else of the nearest value that contains it.
  int line_of(std::string_view path) const;

  // The scalar at `path` as it was written, for a reader that wants text whatever it looks like.
  std::string as_written(std::string_view path, JsonView scalar) const;
};

// Reads every document in a file's bytes, skipping the empty ones. Errors begin with "line N: "
// where there is a line to name. Scalars have YAML 1.1's types, and a repeated key is an error.
// With its aliases expanded a file may have 50,000 values and 8 MiB of text, nested 64 deep.
Result<std::vector<YamlDocument>> parse_yaml(std::string_view bytes);

// Reads a file that holds at most one document; an empty file gives null. Errors name the file.
Result<YamlDocument> read_yaml_file(const std::string& path);

}  // namespace minion
