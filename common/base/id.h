// Identities that cannot be mistaken for each other:    using Uid = Id<struct UidTag>;
#pragma once

#include <compare>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace minion {

template <class Tag>
class Id {
 public:
  Id() = default;
  explicit Id(std::string text) : text_(std::move(text)) {}

  const std::string& str() const { return text_; }
  bool empty() const { return text_.empty(); }
  auto operator<=>(const Id&) const = default;

 private:
  std::string text_;
};

// Lets fmt print any type that has a str() member:
//   template <> struct fmt::formatter<Thing> : minion::FormatByStr {};
struct FormatByStr {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", value.str());
  }
};

}  // namespace minion

template <class Tag>
struct fmt::formatter<minion::Id<Tag>> : minion::FormatByStr {};

template <class Tag>
struct std::hash<minion::Id<Tag>> {
  size_t operator()(const minion::Id<Tag>& id) const { return hash<string>()(id.str()); }
};
