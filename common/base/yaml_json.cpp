// JSON has a parser of its own because YAML 1.1 is not quite a superset of it: it has no surrogate
// pairs, and no stream of values without separators.
#include <boost/json/basic_parser_impl.hpp>

#include "common/base/strings.h"
#include "common/base/yaml_builder.h"

namespace minion::yaml {
namespace {

class JsonEvents {
 public:
  using Code = boost::json::error_code;
  using Text = boost::json::string_view;

  // The parser has no limits of its own, since the Builder enforces them.
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

  bool on_array_begin(Code& code) { return pass(builder.open(Json::array()), code); }
  bool on_object_begin(Code& code) { return pass(builder.open(Json::object()), code); }
  bool on_array_end(std::size_t, Code& code) { return pass(builder.close(), code); }
  bool on_object_end(std::size_t, Code& code) { return pass(builder.close(), code); }

  bool on_key_part(Text part, std::size_t, Code&) { return gather(part); }
  bool on_string_part(Text part, std::size_t, Code&) { return gather(part); }
  bool on_number_part(Text part, Code&) { return gather(part); }

  bool on_key(Text last, std::size_t, Code& code) { return pass(builder.key(whole(last)), code); }
  bool on_string(Text last, std::size_t, Code& code) {
    const std::string text = whole(last);
    return pass(builder.scalar(text, text), code);
  }
  bool on_int64(std::int64_t, Text last, Code& code) { return plain(last, code); }
  bool on_uint64(std::uint64_t, Text last, Code& code) { return plain(last, code); }
  // Boost's own reading of a fraction may be a bit off, which 0.3 CPUs would round up to 301m.
  bool on_double(double, Text last, Code& code) { return plain(last, code); }
  bool on_bool(bool value, Code& code) { return plain(value ? "true" : "false", code); }
  bool on_null(Code& code) { return plain("null", code); }

  Builder builder;
  std::string refusal;

 private:
  bool gather(Text part) {
    parts_.append(part.data(), part.size());
    return true;
  }

  std::string whole(Text last) {
    gather(last);
    return std::exchange(parts_, "");
  }

  bool plain(Text last, Code& code) {
    const std::string text = whole(last);
    const auto add = [&](Json value) { return builder.scalar(std::move(value), text); };
    return pass(resolve_plain(text).and_then(add), code);
  }

  bool pass(const Result<>& result, Code& code) {
    if (result) return true;
    refusal = result.error().message;
    code = boost::json::error::exception;
    return false;
  }

  std::string parts_;
};

// Shows a single character of the rest of the line, which in a kubeconfig may hold a secret.
std::string describe_syntax(std::string_view rest) {
  if (rest.starts_with("//") || rest.starts_with("/*"))
    return "invalid JSON: it can have no comments";
  if (rest.empty()) return "invalid JSON at the end of the line; is a quote missing?";
  if (rest.starts_with('"')) return "invalid JSON at a quote; is a comma or a colon missing?";
  if (rest.starts_with("\u00A0")) return fmt::format("invalid JSON: {}", kNoBreakSpaceAdvice);
  if (static_cast<unsigned char>(rest[0]) > '~')
    return "invalid JSON at a character that is not ASCII";
  return fmt::format("invalid JSON at '{}'", printable(rest.substr(0, 1)));
}

}  // namespace

Documents read_json_documents(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = 128;
  boost::json::basic_parser<JsonEvents> parser(options);
  Builder& builder = parser.handler().builder;

  // The parser tells no positions, so it is given a line at a time.
  bool inside_value = false;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    builder.move_to(number);
    while (inside_value ? !line.empty() : !trim(line).empty()) {
      boost::json::error_code code;
      line.remove_prefix(parser.write_some(true, line.data(), line.size(), code));
      if (const std::string& refusal = parser.handler().refusal; !refusal.empty()) {
        return tl::unexpected(Fault{number, refusal});
      }
      if (code) return tl::unexpected(Fault{number, describe_syntax(trim(line)), true});
      inside_value = !parser.done();
      if (!inside_value) parser.reset();
    }
  }
  if (inside_value) return tl::unexpected(Fault{builder.line(), "the JSON is cut short", true});
  return builder.take_documents();
}

}  // namespace minion::yaml
