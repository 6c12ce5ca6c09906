#include "common/base/json.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "common/base/strings.h"
#include "common/base/text.h"

namespace minion {
namespace {

namespace json = boost::json;

void write_string(std::string& out, std::string_view text) {
  const auto needs_no_escape = [](unsigned char byte) {
    return byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
  };
  out += '"';
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    std::size_t length = 1;
    if (byte == '"' || byte == '\\') {
      out.append({'\\', text[0]});
    } else if (byte == '\n') {
      out += "\\n";
    } else if (byte < 0x20) {
      out += fmt::format("\\u{:04x}", byte);
    } else if (byte < 0x80) {
      length = std::ranges::find_if_not(text, needs_no_escape) - text.begin();
      out += text.substr(0, length);
    } else if (const std::size_t whole = utf8_character_size(text); whole > 0) {
      length = whole;
      out += text.substr(0, length);
    } else {
      out += "\\ufffd";
    }
    text.remove_prefix(length);
  }
  out += '"';
}

// Boost.JSON's serializer cannot indent, spells 0.25 as 2.5E-1, and lets invalid UTF-8 through,
// which makes the whole document unreadable when a file name or a process's output is quoted.
void write(std::string& out, JsonView value, std::optional<std::size_t> depth) {
  const auto inner = depth ? std::optional(*depth + 1) : std::nullopt;
  const auto new_line = [&](std::optional<std::size_t> level) {
    if (level) out.append("\n").append(*level * 2, ' ');
  };
  const auto write_list = [&](char open, char close, const auto& entries, auto write_entry) {
    out += open;
    for (const auto& entry : entries) {
      if (&entry != entries.data()) out += ',';
      new_line(inner);
      write_entry(entry);
    }
    if (!entries.empty()) new_line(depth);
    out += close;
  };
  switch (value.type()) {
    case JsonView::Type::kNull: out += "null"; break;
    case JsonView::Type::kBoolean: out += value.boolean() ? "true" : "false"; break;
    case JsonView::Type::kInteger: out += std::to_string(value.integer()); break;
    case JsonView::Type::kDouble:
      out += std::isfinite(value.number()) ? fmt::format("{}", value.number()) : "null";
      break;
    case JsonView::Type::kString: write_string(out, value.text()); break;
    case JsonView::Type::kArray:
      write_list('[', ']', value.items(), [&](JsonView item) { write(out, item, inner); });
      break;
    case JsonView::Type::kObject:
      write_list('{', '}', value.members(), [&](const auto& member) {
        write_string(out, member.first);
        out += depth ? ": " : ":";
        write(out, member.second, inner);
      });
      break;
  }
}

}  // namespace

JsonView::Type JsonView::type() const {
  switch (value_ != nullptr ? value_->kind() : json::kind::null) {
    case json::kind::null: return Type::kNull;
    case json::kind::bool_: return Type::kBoolean;
    case json::kind::int64: return Type::kInteger;
    case json::kind::uint64:  // Only what is too large for an int64.
    case json::kind::double_: return Type::kDouble;
    case json::kind::string: return Type::kString;
    case json::kind::array: return Type::kArray;
    case json::kind::object: return Type::kObject;
  }
  return Type::kNull;
}

bool JsonView::operator==(const JsonView& other) const {
  if (!*this || !other) return !*this && !other;
  return *value_ == *other.value_;
}

JsonView JsonView::operator[](std::string_view key) const {
  return type() == Type::kObject ? JsonView(value_->get_object().if_contains(key)) : JsonView();
}

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> views;
  if (type() != Type::kArray) return views;
  views.reserve(size());
  for (const auto& item : value_->get_array()) views.push_back(JsonView(&item));
  return views;
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::members() const {
  std::vector<std::pair<std::string_view, JsonView>> views;
  if (type() != Type::kObject) return views;
  views.reserve(size());
  for (const auto& member : value_->get_object()) {
    views.emplace_back(member.key(), JsonView(&member.value()));
  }
  return views;
}

std::size_t JsonView::size() const {
  if (type() == Type::kArray) return value_->get_array().size();
  return type() == Type::kObject ? value_->get_object().size() : 0;
}

std::string_view JsonView::text() const {
  return type() == Type::kString ? std::string_view(value_->get_string()) : std::string_view();
}

std::string JsonView::string(std::string_view fallback) const {
  return std::string(type() == Type::kString ? text() : fallback);
}

std::vector<std::string> JsonView::strings() const {
  return map([](JsonView item) { return item.string(); });
}

StringMap JsonView::string_map() const {
  StringMap strings;
  for (const auto& [key, value] : members()) strings.emplace(key, value.text());
  return strings;
}

std::optional<bool> JsonView::optional_boolean() const {
  return type() == Type::kBoolean ? std::optional(value_->get_bool()) : std::nullopt;
}

std::optional<std::int64_t> JsonView::optional_integer() const {
  if (type() == Type::kInteger) return value_->get_int64();
  if (type() == Type::kString) return parse_integer(text());
  if (type() != Type::kDouble) return std::nullopt;
  json::error_code inexact;
  const auto whole = value_->to_number<std::int64_t>(inexact);
  return inexact ? std::nullopt : std::optional(whole);
}

double JsonView::number(double fallback) const {
  return *this && value_->is_number() ? value_->to_number<double>() : fallback;
}

std::string JsonView::dump() const {
  std::string out;
  write(out, *this, std::nullopt);
  return out;
}

std::string JsonView::dump_indented() const {
  std::string out;
  write(out, *this, 0);
  return out;
}

Json::Json(const JsonView& other) : JsonView(other ? new json::value(*other.value_) : nullptr) {}
Json::Json(std::string_view text) : JsonView(new json::value(json::string_view(text))) {}
Json::Json(double number) : JsonView(new json::value(number)) {}
Json::Json(std::int64_t number) : JsonView(new json::value(number)) {}

Json::Json(const std::vector<std::string>& strings) : Json(array()) {
  for (const auto& item : strings) push(item);
}

Json::Json(const StringMap& strings) : Json(object()) {
  for (const auto& [key, value] : strings) set(key, value);
}

Json::~Json() {
  delete value_;
}

Json Json::from_boolean(bool value) {
  Json made;
  made.own() = value;
  return made;
}

json::value& Json::own() {
  if (value_ == nullptr) value_ = new json::value();
  return *const_cast<json::value*>(value_);
}

Result<Json> Json::parse(std::string_view text) {
  json::parse_options options;
  options.max_depth = 128;
  json::error_code error;
  Json parsed;
  parsed.own() = json::parse(text, error, {}, options);
  if (error) return fail("invalid JSON ({})", error.message());
  return parsed;
}

Json Json::object() {
  return object({});
}

Json Json::object(std::initializer_list<Member> members) {
  Json made;
  made.own().emplace_object().reserve(members.size());
  for (const Member& member : members) made.set(member.key, std::move(member.value));
  return made;
}

Json Json::array(std::initializer_list<Json> items) {
  Json made;
  made.own().emplace_array().reserve(items.size());
  for (const auto& item : items) made.push(item);
  return made;
}

Json& Json::set(std::string_view key, Json value) {
  if (type() != Type::kObject) own().emplace_object();
  own().get_object().insert_or_assign(key, std::move(value.own()));
  return *this;
}

Json& Json::set_unless_empty(std::string_view key, Json value) {
  const Type kind = value.type();
  const bool scalar = kind == Type::kBoolean || kind == Type::kInteger || kind == Type::kDouble;
  if (scalar || value.size() > 0 || !value.text().empty()) set(key, std::move(value));
  return *this;
}

Json& Json::erase(std::string_view key) {
  if (type() != Type::kObject) own().emplace_object();
  own().get_object().stable_erase(key);
  return *this;
}

Json& Json::push(Json item) {
  if (type() != Type::kArray) own().emplace_array();
  own().get_array().push_back(std::move(item.own()));
  return *this;
}

}  // namespace minion
