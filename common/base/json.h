// JSON at the edges of the program. This is Boost.JSON behind a header that is cheap to include.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

namespace boost::json {
class value;
}  // namespace boost::json

namespace minion {

using StringMap = std::map<std::string, std::string, std::less<>>;

// Reads a value that someone else owns. A missing value, or one of another type, reads as the
// fallback, so look-ups chain:    pod["metadata"]["name"].string()
class JsonView {
 public:
  enum class Type { kNull, kBoolean, kInteger, kDouble, kString, kArray, kObject };

  JsonView() = default;

  Type type() const;
  explicit operator bool() const { return type() != Type::kNull; }
  bool operator==(const JsonView& other) const;

  JsonView operator[](std::string_view key) const;
  std::vector<JsonView> items() const;
  std::vector<std::pair<std::string_view, JsonView>> members() const;
  std::size_t size() const;  // Of an array or an object.

  std::string_view text() const;  // A string, without a copy.
  std::string string(std::string_view fallback = "") const;
  std::vector<std::string> strings() const;
  StringMap string_map() const;

  std::optional<bool> optional_boolean() const;
  bool boolean(bool fallback = false) const { return optional_boolean().value_or(fallback); }

  // Also reads "42", since protobuf's JSON may quote 64-bit integers.
  std::optional<std::int64_t> optional_integer() const;
  std::int64_t integer(std::int64_t fallback = 0) const {
    return optional_integer().value_or(fallback);
  }
  double number(double fallback = 0) const;

  // Decodes each item of an array.
  template <class Decode>
  auto map(Decode decode) const {
    std::vector<decltype(decode(*this))> decoded;
    for (const JsonView item : items()) decoded.push_back(decode(item));
    return decoded;
  }

  std::string dump() const;
  std::string dump_indented() const;

 protected:
  explicit JsonView(const boost::json::value* value) : value_(value) {}

  const boost::json::value* value_ = nullptr;  // Null stands for JSON's null too.

  friend class Json;
};

// Owns a value. Objects keep their members in the order in which they were set.
//   Json::object({{"name", pod.name}, {"ports", Json::array({80, 443})}})
class Json : public JsonView {
 public:
  // NOLINTBEGIN(google-explicit-constructor): the conversions are what makes literals readable.
  Json() = default;
  Json(const JsonView& other);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(double number);
  Json(std::int64_t number);
  template <std::integral T>
  Json(T number)
      : Json(std::same_as<T, bool> ? from_boolean(number != T{})
                                   : Json(static_cast<std::int64_t>(number))) {}
  Json(const std::vector<std::string>& strings);
  Json(const StringMap& strings);
  // NOLINTEND(google-explicit-constructor)

  Json(const Json& other) : Json(static_cast<const JsonView&>(other)) {}
  Json(Json&& other) noexcept : JsonView(std::exchange(other.value_, nullptr)) {}
  Json& operator=(Json other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Json();

  static Result<Json> parse(std::string_view text);
  struct Member;
  static Json object();
  static Json object(std::initializer_list<Member> members);
  static Json array(std::initializer_list<Json> items = {});

  // Encodes each item of a range.
  template <class Range, class Encode>
  static Json array_of(const Range& range, Encode encode) {
    Json encoded = array();
    for (const auto& item : range) encoded.push(encode(item));
    return encoded;
  }

  // These first make this value an object, or an array, if it is anything else.
  Json& set(std::string_view key, Json value);
  Json& set_unless_empty(std::string_view key, Json value);  // Skips null, "", [] and {}.
  Json& erase(std::string_view key);
  Json& push(Json item);

 private:
  static Json from_boolean(bool value);
  boost::json::value& own();
};

struct Json::Member {
  std::string_view key;
  mutable Json value;  // So that object() can move it out of a braced list, which is constant.
};

}  // namespace minion
