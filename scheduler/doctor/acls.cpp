#include "scheduler/doctor/acls.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/strings.h"

namespace minion::scheduler::doctor {
namespace {

std::string as_text_format(std::string_view value) {
  std::string text = "\"";
  for (const char letter : value) {
    if (letter == '"' || letter == '\'' || letter == '\\') text += '\\';
    text += letter >= ' ' && letter <= '~'
                ? std::string(1, letter)
                : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return text + "\"";
}

}  // namespace

// The master writes one field on each line, and indents the fields of a message.
Acls::Acls(std::string_view text) {
  Entity unused;
  Entity* entity = &unused;
  for (const std::string& whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const std::string_view name = line.substr(0, line.find_first_of(": "));
    const std::string_view value = trim(line.substr(std::min(name.size() + 1, line.size())));
    if (value == "{" && !whole.starts_with(' ')) {
      acls_.push_back({.action = std::string(name)});
      entity = &unused;
    } else if (value == "{" && !acls_.empty()) {
      entity = name == "principals" ? &acls_.back().principals : &acls_.back().objects;
    } else if (name == "type") {
      entity->type = value;
    } else if (name == "values") {
      entity->values.emplace_back(value);
    } else if (name == "permissive") {
      permissive_ = value == "true";
    }
  }
}

bool Acls::Entity::matches(std::string_view value) const {
  return type != "SOME" ||
         (!value.empty() && std::ranges::count(values, as_text_format(value)) > 0);
}

// "a/%" stands for the roles beneath a.
bool Acls::Entity::is_ancestor_of(std::string_view role) const {
  return values.size() == 1 && values[0].ends_with("/%\"") &&
         as_text_format(role).starts_with(values[0].substr(0, values[0].size() - 2));
}

bool Acls::allows(std::string_view action, std::string_view principal,
                  std::string_view object) const {
  for (const Acl& acl : acls_) {
    if (acl.action == action && acl.principals.matches(principal) &&
        (acl.objects.matches(object) || acl.objects.is_ancestor_of(object))) {
      return acl.principals.type != "NONE" && acl.objects.type != "NONE";
    }
  }
  return permissive_;
}

}  // namespace minion::scheduler::doctor
