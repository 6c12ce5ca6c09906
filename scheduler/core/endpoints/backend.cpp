#include "scheduler/core/endpoints/backend.h"

#include "scheduler/model/host_ports.h"

namespace minion::scheduler {
namespace {

const kube::ContainerPort* find_target(const Service::Port& wanted, const Pod& pod) {
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (const kube::ContainerPort& port : container.ports) {
      const bool meant = wanted.target_name.empty() ? port.container_port == wanted.target_number
                                                    : port.name == wanted.target_name;
      if (meant && port.protocol == wanted.protocol) return &port;
    }
  }
  return nullptr;
}

Result<Backend::Port> map_to_host_port(const Service::Port& wanted, const Pod& pod) {
  if (const kube::ContainerPort* port = find_target(wanted, pod)) {
    const int host_port = host_port_of(pod, *port);
    if (host_port != 0) return Backend::Port{&wanted, port->container_port, host_port};
    return fail("port {}/{} has no host port in some of the pods; give it a hostPort",
                port->container_port, port->protocol);
  }
  if (pod.spec.host_network && wanted.target_name.empty()) {
    return Backend::Port{&wanted, wanted.target_number, wanted.target_number};
  }
  return fail(
      "targetPort {}/{} is not among the containers' ports in some of the pods, so it has no host "
      "port; declare it there",
      wanted.target_name.empty() ? std::to_string(wanted.target_number) : wanted.target_name,
      wanted.protocol);
}

// As in Kubernetes' own slices, a name that the pod does not declare is left out.
std::vector<Backend::Port> container_ports_of(const Service& service, const Pod& pod) {
  std::vector<Backend::Port> ports;
  for (const Service::Port& wanted : service.ports) {
    const kube::ContainerPort* port = find_target(wanted, pod);
    if (port == nullptr && !wanted.target_name.empty()) continue;
    const int number = port != nullptr ? port->container_port : wanted.target_number;
    ports.push_back({&wanted, number, number});
  }
  return ports;
}

// The API server refuses a whole slice for any other address, and other pods share that slice.
bool may_be_listed(const std::string& address) {
  const auto ip = Ipv4::parse(address);
  return ip && ip->is_ordinary();
}

// A Node says nothing of its network until the scheduler has written that, or if its minion is of
// the first release and runs without Mesos. The pod's address tells even then.
std::string_view address_space_of(const Pod& pod, const Node* node) {
  if (node == nullptr || pod.spec.host_network) return "";
  const auto ip = Ipv4::parse(pod.status.pod_ip);
  const bool is_in_range = ip && node->pod_range() && node->pod_range()->overlaps({*ip, 32});
  const bool is_flat = is_in_range && node->network() == contract::kBridgeNetwork;
  return contract::address_space_of(is_flat ? contract::kRoutedNetwork : node->network());
}

}  // namespace

Backend backend_of(const Service& service, const Pod& pod, const Node* node, bool mixed,
                   std::set<std::string>& warnings) {
  Backend backend{&pod, node != nullptr ? node->meta.label(kZoneLabel) : ""};
  std::set<std::string> lacks;
  if (may_be_listed(pod.status.host_ip)) {
    for (const Service::Port& wanted : service.ports) {
      if (const auto port = map_to_host_port(wanted, pod)) {
        backend.ports.push_back(*port);
      } else {
        lacks.insert(port.error().message);
      }
    }
  } else {
    lacks.insert(
        fmt::format("its pods on the host {} are left out; give that node an IPv4 address that "
                    "the others can reach",
                    pod.status.host_ip));
  }

  const std::string_view space = mixed ? address_space_of(pod, node) : "";
  const bool has_address = may_be_listed(pod.status.pod_ip);
  if (space.empty()) {
    warnings.merge(lacks);
  } else if (!lacks.empty()) {
    backend.at_pod_address = true;
    backend.ports = has_address ? container_ports_of(service, pod) : std::vector<Backend::Port>();
  } else if (has_address && !is_false(node->network_condition)) {
    backend.address_space = space;
  }
  return backend;
}

}  // namespace minion::scheduler
