#include "executor/runtime/accounts.h"

#include <algorithm>

#include "common/base/strings.h"
#include "executor/runtime/take_until.h"

namespace minion::executor {
namespace {

// A tenant chooses the image, and all pods share the executor's memory.
constexpr std::size_t kMostImageGroups = 1024;

// "NAME:PASSWORD:ID:REST", in either file.
struct AccountLine {
  explicit AccountLine(std::string_view line) : rest(trim(line)) {
    name = take_until(rest, ':');
    take_until(rest, ':');
    if (!name.starts_with('#')) id = parse_integer(take_until(rest, ':'));
  }

  std::string_view name;
  std::optional<std::int64_t> id;
  std::string_view rest;
};

// A number that is not in the file gives a line with only that id. A name gives one with no id.
AccountLine find_line(std::string_view name_or_number, std::string_view file) {
  const auto number = parse_integer(name_or_number);
  while (!file.empty()) {
    const AccountLine line(take_until(file, '\n'));
    if (line.id && (number ? line.id == number : line.name == name_or_number)) return line;
  }
  AccountLine missing("");
  missing.id = number;
  return missing;
}

Result<GroupIds> groups_that_list(std::string_view name, std::string_view file) {
  GroupIds found;
  while (!file.empty() && !name.empty()) {
    AccountLine line(take_until(file, '\n'));
    // The group with the user's own name is no supplementary one.
    if (!line.id || line.name == name) continue;
    bool is_member = false;
    while (!line.rest.empty() && !is_member) is_member = take_until(line.rest, ',') == name;
    if (is_member) found.push_back(*line.id);
    if (found.size() > kMostImageGroups) {
      return fail("/etc/group puts {} in more than {} groups", printable(name), kMostImageGroups);
    }
  }
  return found;
}

}  // namespace

Result<Account> find_account(std::string_view user, std::string_view passwd,
                             std::string_view group) {
  std::string_view group_name = user;
  const std::string_view user_name = take_until(group_name, ':');
  AccountLine entry = find_line(user_name.empty() ? "0" : user_name, passwd);
  if (!entry.id) return fail("/etc/passwd has no user \"{}\"", printable(user_name));
  const auto gid = group_name.empty() ? parse_integer(take_until(entry.rest, ':')).value_or(0)
                                      : find_line(group_name, group).id;
  if (!gid) return fail("/etc/group has no group \"{}\"", printable(group_name));
  return groups_that_list(entry.name, group).map([&](GroupIds groups) {
    return Account{*entry.id, *gid, std::move(groups)};
  });
}

kube::ContainerUser with_groups(const Account& account, GroupIds of_pod, bool strict) {
  GroupIds groups = std::move(of_pod);
  if (!strict) groups.insert(groups.end(), account.groups.begin(), account.groups.end());
  std::ranges::sort(groups);
  groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
  if (!std::ranges::binary_search(groups, account.gid)) groups.insert(groups.begin(), account.gid);
  return {account.uid, account.gid, std::move(groups)};
}

}  // namespace minion::executor
