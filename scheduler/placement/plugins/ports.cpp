// Host ports. A fixed one must not conflict with another pod's, and each other declared port is
// given a free one. Mesos knows only the numbers in its ranges, and no protocol or address. So a
// task takes each of those numbers, unless the minion already has it for another pod.
#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "scheduler/model/names.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class PortsRule : public Rule {
 public:
  explicit PortsRule(const Request& request)
      : pod_(request.pod),
        demand_(request.demand),
        cluster_(request.cluster),
        static_ports_(request.settings.executor.static_ports) {
    for (const kube::ContainerPort& port : demand_.ports) {
      if (port.host_port != 0) {
        fixed_.insert(port.host_port);
      } else {
        earlier_.emplace(port.container_port, pod_.was_given_task() ? host_port_of(pod_, port) : 0);
      }
    }
  }

  Refusal filter(const Candidate& candidate) const override {
    for (const kube::ContainerPort& port : demand_.ports) {
      if (port.host_port != 0 && has_conflict(port, candidate)) return taken(port.host_port);
    }
    const mesos::PortSet free = candidate.free.available_to(demand_.roles).ports;
    for (const int port : fixed_) {
      if (free.contains(port) || minion_has(port, candidate)) continue;
      const mesos::Resources& all = candidate.agent->resources;
      if (all.available_to(demand_.roles).ports.contains(port)) return taken(port);
      if (all.total().ports.contains(port)) {
        return fmt::format("hostPort {} is not in role {}", port, join(demand_.roles, ","));
      }
    }
    if (choose_ports(candidate, earlier_.size()).size() == earlier_.size()) return std::nullopt;
    return fmt::format("the pod needs {} of the agent's ports in role {}, and fewer are free",
                       fixed_.size() + earlier_.size(), join(demand_.roles, ","));
  }

  void reserve(Candidate& candidate, Claim& claim) const override {
    const auto take = [&](int port) {
      mesos::Amounts one;
      one.ports.add(port);
      claim.resources.add(candidate.free.take(one, demand_.roles));
    };
    for (const int port : fixed_) {
      if (!is_static(port)) take(port);
    }
    std::map<int, int> assigned;
    for (const auto& [container_port, earlier] : earlier_) {
      if (may_keep(earlier, candidate)) take(assigned[container_port] = earlier);
    }
    for (const auto& [container_port, earlier] : earlier_) {
      if (assigned.contains(container_port)) continue;
      take(assigned[container_port] = choose_ports(candidate, 1).at(0));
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
  static std::string taken(int port) {
    return fmt::format(
        "node(s) didn't have free ports for the requested pod ports (hostPort {} is taken)", port);
  }

  template <class Test>
  bool any_other_user(const Candidate& candidate, Test test) const {
    return std::ranges::any_of(
        cluster_.port_users.on(candidate.node->meta.name),
        [&](const PortUser& user) { return user.pod->meta.uid != pod_.meta.uid && test(user); });
  }

  // Two pods that wait on their node must not wait for each other.
  bool has_conflict(const kube::ContainerPort& port, const Candidate& candidate) const {
    const HostPorts wanted = {port};
    return conflict(wanted, static_ports_) || any_other_user(candidate, [&](const PortUser& user) {
             return (user.is_admitted() || !pod_.bound()) && conflict(wanted, *user.ports);
           });
  }

  // The executor takes these, though Mesos offers them once a phantom that held them has gone.
  bool is_static(int port) const {
    return std::ranges::count(static_ports_, port, &kube::ContainerPort::host_port) > 0;
  }

  // When the task that holds a shared port ends, the minion asks for an extension task to hold it.
  bool minion_has(int port, const Candidate& candidate) const {
    return is_static(port) || any_other_user(candidate, [&](const PortUser& user) {
             return user.has_task && user.has_number(port);
           });
  }

  // Mesos offers a node port, or a shared port, until the minion has taken it.
  bool may_assign(int port, const Candidate& candidate) const {
    return !fixed_.contains(port) && !is_static(port) && !cluster_.node_ports->contains(port) &&
           !any_other_user(candidate, [&](const PortUser& user) { return user.has_number(port); });
  }

  static bool is_suspect(int port, const Candidate& candidate) {
    return candidate.suspect_ports != nullptr && candidate.suspect_ports->contains(port);
  }

  bool may_keep(int port, const Candidate& candidate) const {
    return port != 0 && candidate.free.available_to(demand_.roles).ports.contains(port) &&
           may_assign(port, candidate) && !is_suspect(port, candidate);
  }

  // The best `count` of the free ports, or fewer if there are no more.
  std::vector<int> choose_ports(const Candidate& candidate, std::size_t count) const {
    std::vector<int> chosen;
    if (count == 0) return chosen;
    for (const bool suspects : {false, true}) {
      for (const std::string& role : demand_.roles) {
        const mesos::PortSet free = candidate.free.available_to({role}).ports;
        for (const auto [first, last] : free.ranges()) {
          for (int port = first; port <= last; ++port) {
            if (is_suspect(port, candidate) != suspects || !may_assign(port, candidate)) continue;
            chosen.push_back(port);
            if (chosen.size() == count) return chosen;
          }
        }
      }
    }
    return chosen;
  }

  const Pod& pod_;
  const Demand& demand_;
  const Cluster& cluster_;
  const HostPorts& static_ports_;
  std::set<int> fixed_;  // Host ports.
  // The container ports that are to get a host port, each with the one that the pod's last task had
  // for it, or zero. TCP and UDP on one number share one.
  std::map<int, int> earlier_;
};

}  // namespace

Plugin ports_plugin() {
  return {.order = 70,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.demand.ports.empty()) return nullptr;
            return std::make_unique<PortsRule>(request);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
