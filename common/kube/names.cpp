#include "common/kube/names.h"

#include <algorithm>

namespace minion::kube {
namespace {

bool is_lower(char letter) {
  return letter >= 'a' && letter <= 'z';
}

bool is_lower_or_digit(char letter) {
  return is_lower(letter) || (letter >= '0' && letter <= '9');
}

bool is_alphanumeric(char letter) {
  return is_lower_or_digit(letter) || (letter >= 'A' && letter <= 'Z');
}

bool is_made_of(std::string_view text, bool (*ordinary)(char), std::string_view others) {
  return std::all_of(text.begin(), text.end(), [&](char letter) {
    return ordinary(letter) || others.find(letter) != std::string_view::npos;
  });
}

// The characters in `others` are allowed only inside the word, and not at its ends.
bool is_word(std::string_view text, std::size_t longest, bool (*ordinary)(char),
             std::string_view others) {
  return !text.empty() && text.size() <= longest && ordinary(text.front()) &&
         ordinary(text.back()) && is_made_of(text, ordinary, others);
}

}  // namespace

bool is_label(std::string_view text) {
  return is_word(text, 63, is_lower_or_digit, "-");
}

bool is_subdomain(std::string_view text) {
  return is_word(text, 253, is_lower_or_digit, "-.") && text.find("..") == std::string_view::npos &&
         text.find(".-") == std::string_view::npos && text.find("-.") == std::string_view::npos;
}

bool is_search_domain(std::string_view text) {
  return text.size() <= 254 && is_made_of(text, is_lower_or_digit, "-._") &&
         text.find("..") == std::string_view::npos;
}

bool is_sysctl_name(std::string_view text) {
  return is_word(text, 253, is_lower_or_digit, "-_./");
}

bool is_label_value(std::string_view text) {
  return text.empty() || is_word(text, 63, is_alphanumeric, "-_.");
}

bool is_qualified_name(std::string_view text) {
  const auto slash = text.find('/');
  const std::string_view name = text.substr(slash + 1);
  return !name.empty() && is_label_value(name) &&
         (slash == std::string_view::npos || is_subdomain(text.substr(0, slash)));
}

bool is_port_name(std::string_view text) {
  return is_word(text, 15, is_lower_or_digit, "-") && text.find("--") == std::string_view::npos &&
         std::any_of(text.begin(), text.end(), is_lower);
}

bool is_env_name(std::string_view text) {
  return is_made_of(
      text, [](char letter) { return letter >= ' ' && letter <= '~' && letter != '='; }, "");
}

bool is_header_name(std::string_view text) {
  return is_made_of(text, is_alphanumeric, "-");
}

}  // namespace minion::kube
