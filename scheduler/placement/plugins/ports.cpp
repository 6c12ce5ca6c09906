// Host ports: the fixed ones must be offered, and each other declared port is given a free one.
#include <set>

#include "common/base/strings.h"
#include "scheduler/model/names.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class PortsRule : public Rule {
 public:
  PortsRule(const Demand& demand, const std::vector<int>& static_ports)
      : demand_(demand), static_ports_(static_ports) {
    // Mesos's ports have no protocol, so TCP and UDP on one number take one port.
    for (const kube::ContainerPort& port : demand.ports) {
      if (port.host_port != 0) fixed_.insert(port.host_port);
      if (port.host_port == 0) unassigned_.insert(port.container_port);
    }
  }

  Refusal filter(const Candidate& candidate) const override {
    const mesos::PortSet free = free_ports(candidate, demand_.roles);
    for (const int port : fixed_) {
      if (!free.contains(port)) return why_not_free(port, *candidate.agent);
    }
    std::size_t count = 0;
    for (const auto [first, last] : free.ranges()) count += static_cast<size_t>(last - first + 1);
    const std::size_t wanted = fixed_.size() + unassigned_.size();
    if (count >= wanted) return std::nullopt;
    return fmt::format("the pod needs {} of the agent's ports in role {}, and fewer are free",
                       wanted, join(demand_.roles, ","));
  }

  void reserve(Candidate& candidate, Claim& claim) const override {
    const auto take = [&](int port) {
      mesos::Amounts one;
      one.ports.add(port);
      claim.resources.add(candidate.free.take(one, demand_.roles));
    };
    for (const int port : fixed_) take(port);
    std::map<int, int> assigned;
    for (const int container_port : unassigned_) {
      take(assigned[container_port] = first_free_port(candidate));
    }
    claim.ports = demand_.ports;
    for (kube::ContainerPort& port : claim.ports) {
      if (port.host_port == 0) port.host_port = assigned.at(port.container_port);
    }
  }

  void bind(const Claim& claim, StringMap& annotations) const override {
    for (const kube::ContainerPort& port : claim.ports) {
      const std::string host_port = std::to_string(port.host_port);
      annotations[port_annotation(port)] = host_port;
      if (!port.name.empty()) annotations[port_name_annotation(port)] = host_port;
    }
  }

 private:
  // Mesos offers the static pods' ports once a phantom executor that held them has gone.
  mesos::PortSet free_ports(const Candidate& candidate, const mesos::Roles& roles) const {
    mesos::PortSet free = candidate.free.available_to(roles).ports;
    for (const int port : static_ports_) free.remove(port);
    return free;
  }

  std::string why_not_free(int port, const mesos::Agent& agent) const {
    const mesos::PortSet all = agent.resources.total().ports;
    if (!all.contains(port)) {
      return fmt::format("hostPort {} is outside the agent's ports, {}", port, all.str());
    }
    if (!agent.resources.available_to(demand_.roles).ports.contains(port)) {
      return fmt::format("hostPort {} is not in role {}", port, join(demand_.roles, ","));
    }
    return fmt::format("hostPort {} is taken", port);
  }

  int first_free_port(const Candidate& candidate) const {
    const mesos::PortSet* suspects = candidate.suspect_ports;
    int suspect = 0;
    for (const std::string& role : demand_.roles) {
      const mesos::PortSet free = free_ports(candidate, {role});
      for (const auto [first, last] : free.ranges()) {
        for (int port = first; port <= last; ++port) {
          if (suspects == nullptr || !suspects->contains(port)) return port;
          if (suspect == 0) suspect = port;
        }
      }
    }
    invariant(suspect != 0, "a candidate that passed the filter has a free port");
    return suspect;
  }

  const Demand& demand_;
  const std::vector<int>& static_ports_;
  std::set<int> fixed_;       // Host ports.
  std::set<int> unassigned_;  // Container ports.
};

}  // namespace

Plugin ports_plugin() {
  return {.order = 70,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.demand.ports.empty()) return nullptr;
            return std::make_unique<PortsRule>(request.demand,
                                               request.settings.executor.static_ports);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
