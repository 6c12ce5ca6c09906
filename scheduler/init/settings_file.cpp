#include "scheduler/init/settings_file.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace minion::scheduler::init {
namespace {

Result<Json> entries_of(std::string_view text) {
  return parse_yaml(text).map([](const std::vector<YamlDocument>& documents) {
    return documents.empty() ? Json::object() : documents.front().value;
  });
}

Json setting_of(const Arguments& values) {
  if (values.size() > 1) return values;
  if (values.front() == "true" || values.front() == "false") return values.front() == "true";
  return values.front();
}

bool begins_entry(const std::string& line, const std::string& key) {
  std::string name(trim(line.substr(0, line.find(':'))));
  std::erase_if(name, [](char letter) { return letter == '"' || letter == '\''; });
  return name == key && !line.starts_with(' ');
}

void set_entry(std::vector<std::string>& lines, const std::string& key, const Json& value) {
  auto first =
      std::ranges::find_if(lines, [&](const std::string& line) { return begins_entry(line, key); });
  if (first != lines.end()) {
    // The entry lasts until the next key. The comments before that key are not part of it.
    auto last = std::find_if(first + 1, lines.end(), [](const std::string& line) {
      return !line.empty() && std::string_view(" -#]").find(line.front()) == std::string_view::npos;
    });
    while (trim(*(last - 1)).empty() || trim(*(last - 1)).starts_with('#')) --last;
    first = lines.erase(first, last);
  }
  lines.insert(first, fmt::format("{}: {}", key, value.dump()));
}

}  // namespace

Result<std::string> with_settings(std::string_view bytes, const FlagValues& values) {
  const Result<std::string> text = decode_text(bytes);
  Result<Json> expected = text.and_then(entries_of);
  if (!expected) return fail(expected.error());
  std::vector<std::string> lines = split(*text, '\n');
  while (!lines.empty() && (trim(lines.back()).empty() || lines.back() == "...")) lines.pop_back();
  std::vector<std::string> changed;
  for (const auto& [key, given] : values) {
    const Json value = setting_of(given);
    if ((*expected)[key] == value) continue;
    expected->set(key, value);
    set_entry(lines, key, value);
    changed.push_back(key);
  }
  if (changed.empty()) return std::string(bytes);
  std::string edited = join(lines, "\n") + "\n";
  if (entries_of(edited) == *expected) return edited;
  // Such as a file that is JSON, which has no comments to keep.
  edited.clear();
  for (const auto& [key, value] : expected->members())
    edited += fmt::format("{}: {}\n", key, value.dump());
  return edited;
}

}  // namespace minion::scheduler::init
