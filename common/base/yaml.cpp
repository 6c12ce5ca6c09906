#include "common/base/yaml.h"

#include <yaml-cpp/yaml.h>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion {
namespace {

Json to_json(const YAML::Node& node, const std::string& path, YamlDocument& document) {
  document.lines.emplace(path, node.Mark().line + 1);
  if (node.IsScalar()) {
    if (bool flag = false; node.Tag() == "?" && YAML::convert<bool>::decode(node, flag))
      return flag;
    if (const auto number = parse_integer(node.Scalar()); number && node.Tag() == "?")
      return *number;
    return node.Scalar();
  }
  Json value = node.IsMap() ? Json::object() : node.IsSequence() ? Json::array() : Json();
  for (const auto& entry : node) {
    if (node.IsMap()) {
      const std::string& key = entry.first.Scalar();
      value.set(key, to_json(entry.second, path.empty() ? key : path + "." + key, document));
    } else {
      value.push(to_json(entry, fmt::format("{}[{}]", path, value.size()), document));
    }
  }
  return value;
}

}  // namespace

int YamlDocument::line_of(std::string_view path) const {
  for (;;) {
    if (const auto found = lines.find(path); found != lines.end()) return found->second;
    if (path.empty()) return 1;
    const auto last_step = path.find_last_of(".[");
    path = path.substr(0, last_step == std::string_view::npos ? 0 : last_step);
  }
}

Result<std::vector<YamlDocument>> parse_yaml(std::string_view bytes) {
  std::vector<YamlDocument> documents;
  try {
    for (const YAML::Node& node : YAML::LoadAll(std::string(bytes))) {
      if (node.IsNull()) continue;
      YamlDocument& document = documents.emplace_back();
      document.value = to_json(node, "", document);
    }
  } catch (const YAML::Exception& error) {
    return fail("line {}: {}", error.mark.line + 1, error.msg);
  }
  return documents;
}

Result<YamlDocument> read_yaml_file(const std::string& path) {
  const auto bytes = read_file(path);
  if (!bytes) return fail(bytes.error());
  auto documents = parse_yaml(*bytes);
  if (!documents) return fail("{}, {}", path, documents.error().message);
  if (documents->size() > 1) {
    return fail("{}, line {}: a second document, where one is expected", path,
                (*documents)[1].line_of(""));
  }
  return documents->empty() ? YamlDocument{} : std::move(documents->front());
}

}  // namespace minion
