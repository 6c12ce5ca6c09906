#include "proxy/plan.h"

#include <netinet/in.h>

#include <algorithm>
#include <set>

#include "proxy/backends.h"
#include "proxy/costs.h"

namespace minion::proxy {
namespace {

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
        most_backends_(most_backends_of(service)),
        finder_(service, slices, host, most_backends_),
        plan_{.refusals = service.refusals} {}

  Plan run() && {
    if (!service_.cluster_ip) return std::move(plan_);
    if (std::ranges::any_of(slices_, &Slice::is_cut_down)) {
      add_refusal(plan_.refusals, cut_down_refusal());
    }
    for (const ServicePort& port : service_.ports) add_port(port);
    add_health_check();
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
    if (port.protocol == Protocol::kSctp && host_.binds_ports) {
      return refuse("UnsupportedField",
                    fmt::format("spec.ports: {}/SCTP is not served in the userspace mode; use "
                                "--proxy-mode=nftables",
                                port.port));
    }
    const Backends all = bounded(finder_.anywhere(port));
    const bool needs_local = service_.internal_local || service_.external_local;
    const Backends local = needs_local ? bounded(finder_.on_this_node(port)) : Backends();
    add_route({{*service_.cluster_ip, port.port}, port.protocol},
              {.backends = service_.internal_local ? local : all, .affinity = service_.affinity});

    ServiceRoute external{
        .kind = FrontendKind::kNodePort, .backends = all, .affinity = service_.affinity};
    if (service_.external_local) external.outside_backends = local;
    if (port.node_port != 0 && host_.ip) {
      add_route({{*host_.ip, port.node_port}, port.protocol}, external);
    }
    external.kind = FrontendKind::kExternalIp;
    for (const auto& [ip, of_load_balancer] : service_.external_ips) {
      external.sources = of_load_balancer ? sources_of(ip) : std::nullopt;
      // Until the node's address is known, this could be a port of Mesos's on it.
      if (host_.ip || !host_.mesos_ports.contains(port.port)) {
        add_route({{ip, port.port}, port.protocol}, external);
      }
    }
  }

  // If the node may call, so may the addresses that it may call from: the load balancer's, where
  // that is one of the host's own, and loopback in the userspace mode.
  std::optional<SourceRanges> sources_of(Ipv4 load_balancer) const {
    const std::optional<SourceRanges>& listed = service_.source_ranges;
    if (!listed || !host_.ip || !lets_in(*listed, *host_.ip)) return listed;
    std::set<Subnet> ranges(listed->begin(), listed->end());
    ranges.insert({load_balancer, 32});
    if (host_.binds_ports) ranges.insert({{INADDR_LOOPBACK}, 32});
    return SourceRanges(ranges.begin(), ranges.end());
  }

  void add_health_check() {
    if (service_.health_check_port == 0 || !host_.ip) return;
    // Pods' host ports all have the node's address, so it is not addresses that are counted.
    std::size_t ready = 0;
    for (const ServicePort& port : service_.ports) {
      ready = std::max(ready, finder_.count_ready_on_this_node(port));
    }
    add_route({{*host_.ip, service_.health_check_port}, Protocol::kTcp},
              {.kind = FrontendKind::kHealthCheck, .health_check = {service_.meta.key(), ready}});
  }

  void add_route(const Frontend& frontend, ServiceRoute route) {
    const bool of_mesos = host_.mesos_ports.contains(frontend.address.port);
    const bool is_node_port =
        route.kind == FrontendKind::kNodePort || route.kind == FrontendKind::kHealthCheck;
    if (of_mesos && is_node_port && host_.borrows_ports) {
      route.borrows_port = true;
      plan_.routes.emplace_back(frontend, std::move(route));
    } else if (of_mesos && frontend.address.ip == host_.ip) {
      refuse("PortBelongsToMesos",
             fmt::format("port {} is not served on the node's address, since Mesos gives {} to "
                         "tasks; choose another",
                         frontend.address.port, host_.mesos_ports.str()));
    } else if (of_mesos && host_.binds_ports) {
      refuse("PortBelongsToMesos",
             fmt::format("port {} is not served in the userspace mode, since Mesos gives {} to "
                         "tasks; choose another",
                         frontend.address.port, host_.mesos_ports.str()));
    } else {
      plan_.routes.emplace_back(frontend, std::move(route));
    }
  }

  Backends bounded(Backends backends) {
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
  const std::size_t most_backends_;
  const BackendFinder finder_;
  Plan plan_;
};

}  // namespace

Plan plan_service(const Service& service, const Slices& slices, const Host& host) {
  return Planner(service, slices, host).run();
}

}  // namespace minion::proxy
