#include "scheduler/model/host_ports.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

int fixed_host_port_of(const kube::Pod& pod, const kube::ContainerPort& port) {
  return pod.spec.host_network ? port.container_port : port.host_port;
}

HostPorts host_ports_by(int (*number_of)(const kube::Pod&, const kube::ContainerPort&),
                        const kube::Pod& pod) {
  HostPorts ports;
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (const kube::ContainerPort& port : container.ports) {
      if (const int number = number_of(pod, port)) ports.emplace_back(port).host_port = number;
    }
  }
  return ports;
}

}  // namespace

HostPortsPointer share(HostPorts ports) {
  return ports.empty() ? nullptr : std::make_shared<const HostPorts>(std::move(ports));
}

int host_port_of(const kube::Pod& pod, const kube::ContainerPort& port) {
  if (const int fixed = fixed_host_port_of(pod, port)) return fixed;
  const auto chosen = parse_integer(pod.meta.annotation(port_annotation(port))).value_or(0);
  return chosen >= 1 && chosen <= UINT16_MAX ? static_cast<int>(chosen) : 0;
}

HostPorts fixed_host_ports(const kube::Pod& pod) {
  return host_ports_by(fixed_host_port_of, pod);
}

HostPorts all_host_ports(const kube::Pod& pod) {
  return host_ports_by(host_port_of, pod);
}

bool conflict(const kube::ContainerPort& one, const kube::ContainerPort& other) {
  const auto is_everywhere = [](const std::string& ip) { return ip.empty() || ip == "0.0.0.0"; };
  return one.host_port == other.host_port && one.protocol == other.protocol &&
         (is_everywhere(one.host_ip) || is_everywhere(other.host_ip) ||
          one.host_ip == other.host_ip);
}

bool conflict(const HostPorts& some, const HostPorts& others) {
  const auto clash = [](const auto& one, const auto& other) { return conflict(one, other); };
  return std::ranges::find_first_of(some, others, clash) != some.end();
}

}  // namespace minion::scheduler
