#include "scheduler/placement/port_users.h"

#include <algorithm>

namespace minion::scheduler {

bool PortUser::has_number(int host_port) const {
  return std::ranges::count(*ports, host_port, &kube::ContainerPort::host_port) > 0;
}

std::span<const PortUser> PortUsers::on(const std::string& node_name) const {
  const auto found = users_.find(node_name);
  return found != users_.end() ? found->second : std::span<const PortUser>();
}

void PortUsers::remove(const std::string& node_name, const Pod& pod) {
  std::vector<PortUser>& users = users_.at(node_name);
  std::erase_if(users, [&](const PortUser& user) { return user.pod == &pod; });
  if (users.empty()) users_.erase(node_name);
}

}  // namespace minion::scheduler
