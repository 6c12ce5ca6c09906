// Reads an image's /etc/passwd and /etc/group, as containerd does. No I/O.
#pragma once

#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/kube/pod_security.h"

namespace minion::executor {

using GroupIds = std::vector<std::int64_t>;

struct Account {
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  GroupIds groups;  // Those that list the user as a member.

  bool operator==(const Account&) const = default;
};

// `user` is "USER", "USER:GROUP", or nothing for root. Each part is a name or a number, and only a
// name must be in its file.
Result<Account> find_account(std::string_view user, std::string_view passwd,
                             std::string_view group);

// Adds the pod's groups to the account's or, if `strict`, puts them in their place.
kube::ContainerUser with_groups(const Account& account, GroupIds of_pod, bool strict);

}  // namespace minion::executor
