// The parser is libyaml, of which Kubernetes' own is a translation, so the two agree on syntax. It
// also streams, which lets the builder stop a file at its limits.
#include "common/base/yaml.h"

#include <algorithm>
#include <memory>

#include <yaml.h>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/base/yaml_builder.h"

namespace minion {
namespace {

std::string_view text_of(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

Result<Json> resolve_scalar(std::string_view text, std::string_view tag, bool plain) {
  if (tag == "tag:yaml.org,2002:binary") {
    return base64_decode(text).map([](const std::string& bytes) { return Json(bytes); });
  }
  const bool typed =
      tag == YAML_BOOL_TAG || tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG || tag == YAML_NULL_TAG;
  return typed || (plain && tag.empty()) ? yaml::resolve_plain(text) : Json(text);
}

Result<> add_scalar(const yaml_event_t& event, yaml::Builder& builder) {
  const auto& scalar = event.data.scalar;
  const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
  const bool plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
  if (builder.expects_key()) {
    return plain && text == "<<" ? builder.merge_key() : builder.key(text, text_of(scalar.anchor));
  }
  auto value = resolve_scalar(text, text_of(scalar.tag), plain);
  if (!value) return fail(value.error());
  return builder.scalar(std::move(*value), text, text_of(scalar.anchor));
}

Result<> add_event(const yaml_event_t& event, yaml::Builder& builder) {
  builder.move_to(static_cast<int>(event.start_mark.line) + 1);
  switch (event.type) {
    case YAML_SCALAR_EVENT: return add_scalar(event, builder);
    case YAML_ALIAS_EVENT: return builder.alias(text_of(event.data.alias.anchor));
    case YAML_SEQUENCE_START_EVENT:
      return builder.open(Json::array(), text_of(event.data.sequence_start.anchor));
    case YAML_MAPPING_START_EVENT:
      return builder.open(Json::object(), text_of(event.data.mapping_start.anchor));
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: return builder.close();
    default: return {};
  }
}

// The commonest causes of a syntax error, which libyaml's own words do not name.
std::string syntax_hint(std::string_view text, std::size_t line_index) {
  std::string_view previous;
  for (; line_index > 0; --line_index) {
    previous = text.substr(0, text.find('\n'));
    text.remove_prefix(previous.size() + 1);
  }
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::string_view body = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  if (body.starts_with('\t')) return "; indent with spaces, not tabs";
  if (body.starts_with("```")) return "; remove Markdown's ``` lines";
  if (line.starts_with("<<<<<<<") || line.starts_with("=======")) {
    return "; this is the marker of a merge conflict";
  }
  // A key that does not end in a plain space is noticed only on the next line.
  for (const std::string_view suspect : {line, previous}) {
    if (suspect.find("\u00A0") != std::string_view::npos)
      return fmt::format("; {}", yaml::kNoBreakSpaceAdvice);
  }
  return "";
}

yaml::Fault syntax_fault(const yaml_parser_t& parser, std::string_view text) {
  const std::string_view problem = parser.problem != nullptr ? parser.problem : "out of memory";
  const auto lines_in = [](std::string_view part) {
    return static_cast<std::size_t>(std::count(part.begin(), part.end(), '\n'));
  };
  // At the end of the text libyaml points past the last line.
  const std::size_t last = lines_in(text.substr(0, text.size() - 1));
  const std::size_t index = parser.error == YAML_READER_ERROR
                                ? lines_in(text.substr(0, parser.problem_offset))
                                : std::min(parser.problem_mark.line, last);
  std::string context;
  if (parser.context != nullptr && parser.context_mark.line < index) {
    context = fmt::format(" {} from line {}", parser.context, parser.context_mark.line + 1);
  }
  return {static_cast<int>(index) + 1,
          fmt::format("invalid YAML: {}{}{}", problem, context, syntax_hint(text, index)), true};
}

// libyaml compares each %TAG directive with all before it, before it gives any event.
bool has_too_many_directives(std::string_view text) {
  constexpr int kMostDirectives = 1000;
  int count = 0;
  for (auto at = text.find("%TAG"); at != std::string_view::npos; at = text.find("%TAG", at + 1)) {
    ++count;
  }
  return count > kMostDirectives;
}

yaml::Documents read_yaml_documents(std::string_view text) {
  if (has_too_many_directives(text)) return tl::unexpected(yaml::Fault{1, "too many %TAG lines"});
  yaml_parser_t parser;
  invariant(yaml_parser_initialize(&parser) != 0, "there is memory for a YAML parser");
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());
  yaml::Builder builder;
  for (bool ended = false; !ended;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return tl::unexpected(syntax_fault(parser, text));
    ended = event.type == YAML_STREAM_END_EVENT;
    const auto added = add_event(event, builder);
    yaml_event_delete(&event);
    if (!added) return tl::unexpected(yaml::Fault{builder.line(), added.error().message});
  }
  return builder.take_documents();
}

// Like kubectl, takes what begins with a brace for JSON, and failing that for YAML.
yaml::Documents read_documents(std::string_view text) {
  const std::string_view start = trim(text);
  const bool has_comment = start.starts_with("//") || start.starts_with("/*");
  if (!start.starts_with('{') && !has_comment) return read_yaml_documents(text);
  auto as_json = yaml::read_json_documents(text);
  if (as_json || !as_json.error().in_syntax) return as_json;
  auto as_yaml = read_yaml_documents(text);
  const bool meant_as_json = has_comment || trim(start.substr(1)).find_first_of("\"/") == 0;
  return as_yaml || !meant_as_json ? std::move(as_yaml) : std::move(as_json);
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

std::string YamlDocument::as_written(std::string_view path, JsonView scalar) const {
  if (!scalar || scalar.type() == JsonView::Type::kString) return scalar.string();
  const auto found = spellings.find(path);
  return found != spellings.end() ? found->second : scalar.dump();
}

Result<std::vector<YamlDocument>> parse_yaml(std::string_view bytes) {
  const auto text = decode_text(bytes);
  if (!text) return fail(text.error());
  auto documents = read_documents(*text);
  if (!documents) return fail("line {}: {}", documents.error().line, documents.error().text);
  return std::move(*documents);
}

Result<YamlDocument> read_yaml_file(const std::string& path) {
  const auto bytes = read_file(path, mebibytes(4));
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
