#include "proxy/plan.h"

#include <algorithm>

#include "proxy/costs.h"

namespace minion::proxy {
namespace {

// Endpoints that are draining serve only while none is ready.
class Candidates {
 public:
  // It takes several times as many as can be used, since some may be repeats.
  explicit Candidates(std::size_t most_used) : most_(4 * most_used + 1) {}

  bool is_full() const { return ready_.size() == most_; }

  void add(const Endpoint& endpoint, Port port) {
    Backends& list = endpoint.ready ? ready_ : draining_;
    if (list.size() < most_) list.push_back({endpoint.ip, port});
  }

  Backends choose() const {
    Backends chosen = ready_.empty() ? draining_ : ready_;
    std::ranges::sort(chosen);
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    return chosen;
  }

 private:
  std::size_t most_;
  Backends ready_;
  Backends draining_;
};

std::size_t most_backends_of(const Service& service) {
  std::size_t frontends = 0;
  for (const ServicePort& port : service.ports) {
    frontends += (port.node_port != 0 ? 2 : 1) + service.external_ips.size();
  }
  return std::min(kMostBackends, kMostBackendCopies / std::max<std::size_t>(frontends, 1));
}

class Planner {
 public:
  Planner(const Service& service, const Slices& slices, const Host& host)
      : service_(service),
        slices_(slices),
        host_(host),
        own_node_(hash_node_name(host.name)),
        most_backends_(most_backends_of(service)),
        plan_{.refusals = service.refusals} {}

  Plan run() && {
    if (!service_.cluster_ip) return std::move(plan_);
    if (std::ranges::any_of(slices_, &Slice::is_cut_down)) {
      add_refusal(plan_.refusals, cut_down_refusal());
    }
    for (const ServicePort& port : service_.ports) add_port(port);
    share_address_lists(service_, plan_);
    const auto is_ipv4 = [](const auto& slice) { return slice->ipv4; };
    if (!service_.has_selector && !slices_.empty() && std::ranges::none_of(slices_, is_ipv4)) {
      refuse(
          "UnsupportedField",
          "its EndpointSlices are not used, since their addressType is not IPv4; add one that is");
    }
    return std::move(plan_);
  }

 private:
  void add_port(const ServicePort& port) {
    const Backends all = find_backends(port, false);
    const bool needs_local = service_.internal_local || service_.external_local;
    const Backends local = needs_local ? find_backends(port, true) : Backends();
    add_route({{*service_.cluster_ip, port.port}, port.protocol},
              {.backends = service_.internal_local ? local : all, .affinity = service_.affinity});

    ServiceRoute external{
        .kind = FrontendKind::kNodePort, .backends = all, .affinity = service_.affinity};
    if (service_.external_local) external.outside_backends = local;
    if (port.node_port != 0 && host_.ip) {
      add_route({{*host_.ip, port.node_port}, port.protocol}, external);
    }
    external.kind = FrontendKind::kExternalIp;
    for (const Ipv4 ip : service_.external_ips) {
      // Until the node's address is known, this could be a port of Mesos's on it.
      if (host_.ip || !host_.mesos_ports.contains(port.port)) {
        add_route({{ip, port.port}, port.protocol}, external);
      }
    }
  }

  void add_route(const Frontend& frontend, ServiceRoute route) {
    if (frontend.address.ip == host_.ip && host_.mesos_ports.contains(frontend.address.port)) {
      refuse("PortBelongsToMesos",
             fmt::format("port {} is not served on the node's address, since Mesos gives {} to "
                         "tasks; choose another, and keep the API server's "
                         "--service-node-port-range outside them",
                         frontend.address.port, host_.mesos_ports.str()));
    } else if (host_.binds_ports && host_.mesos_ports.contains(frontend.address.port)) {
      refuse("PortBelongsToMesos",
             fmt::format("port {} is not served in the userspace mode, since Mesos gives {} to "
                         "tasks; choose another",
                         frontend.address.port, host_.mesos_ports.str()));
    } else {
      plan_.routes.emplace_back(frontend, std::move(route));
    }
  }

  bool uses_host_ports() const {
    const auto from_scheduler = [](const auto& slice) { return slice->host_ports; };
    return service_.has_selector &&
           host_.host_port_endpoints.value_or(std::ranges::any_of(slices_, from_scheduler));
  }

  Backends find_backends(const ServicePort& wanted, bool only_local) {
    const bool host_ports = uses_host_ports();
    Candidates candidates(most_backends_);
    for (const auto& slice : slices_) {
      if (candidates.is_full()) break;
      if (slice->host_ports != host_ports) continue;
      for (const ServicePort& port : slice->ports) {
        if (port.name != wanted.name || port.protocol != wanted.protocol) continue;
        for (const Endpoint& endpoint : slice->endpoints) {
          const bool is_local = own_node_ != 0 && endpoint.node == own_node_;
          if (is_local || !only_local) candidates.add(endpoint, port.port);
        }
      }
    }
    Backends backends = candidates.choose();
    if (backends.size() > most_backends_) {
      backends.resize(most_backends_);
      refuse(
          "TooManyBackends",
          fmt::format("only {} backends of each port are used; split the Service", most_backends_));
    }
    return backends;
  }

  void refuse(std::string_view reason, std::string message) {
    add_refusal(plan_.refusals, {reason, std::move(message)});
  }

  const Service& service_;
  const Slices& slices_;
  const Host& host_;
  const NodeHash own_node_;
  const std::size_t most_backends_;
  Plan plan_;
};

}  // namespace

Plan plan_service(const Service& service, const Slices& slices, const Host& host) {
  return Planner(service, slices, host).run();
}

}  // namespace minion::proxy
