#include "scheduler/model/settings.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::scheduler {

mesos::Roles parse_roles(std::string_view list) {
  mesos::Roles roles;
  for (const std::string& piece : split(list, ',')) {
    const std::string role(trim(piece));
    if (!role.empty() && std::count(roles.begin(), roles.end(), role) == 0) roles.push_back(role);
  }
  return roles;
}

}  // namespace minion::scheduler
