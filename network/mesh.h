// Follows the cluster's Nodes and gateways, keeps this host's tunnel, routes and rules in step with
// them, and checks that the peers answer.
#pragma once

#include "common/contract/report.h"
#include "common/kube/informer.h"
#include "network/firewall/table.h"
#include "network/host_routes.h"
#include "network/pinger.h"
#include "network/tunnel.h"

namespace minion::network {

class Mesh {
 public:
  struct Self {
    std::string name;  // As in Peer.
    Ipv4 ip;
    Role role = Role::kOverlay;
    Port tunnel_port = kDefaultTunnelPort;
    std::optional<Subnet> last_range;  // Pods may start in it while the API server is away.
  };

  // What a pod's link needs.
  struct Home {
    Subnet range;
    int mtu = 0;

    bool operator==(const Home&) const = default;
  };

  // `on_change` is called when anything below may have changed.
  Mesh(kube::Client& client, Self self, Callback on_change);

  // Once the host is set up, or else what that waits for. The last home stays through a failure.
  const Result<Home>& home() const { return home_; }
  // Whether the host is set up, or known to need nothing, or has failed for some time.
  bool is_settled() const;
  // Whether that is so, and each peer has been tried.
  bool is_conclusive() const { return is_settled() && conclusive_; }

  // Only one process on a host may keep its pod network.
  bool has_lock() const { return static_cast<bool>(lock_); }
  bool has_userspace_proxy() const { return has_userspace_proxy_; }

  // The proxy of such a node sends Services' traffic to pod addresses, whatever the scheduler says.
  bool has_routed_peer_of_first_release() const;

  // Each is empty if there is no such problem.
  const std::string& setup_problem() const { return setup_warning_.problem(); }
  const std::string& peers_problem() const { return peers_warning_.problem(); }
  const std::string& route_problem() const { return cut_off_; }
  void add_to(contract::NetworkReport& report) const;

 private:
  void follow(std::optional<kube::Informer<Peer>>& informer, std::string path,
              Peer (*decode)(JsonView));
  bool is_wanted(const HostSurvey& survey) const;
  HostPlan plan_host(const Subnet& own_range, const HostSurvey& survey) const;

  Task<> maintain_host();
  Task<Result<>> sync_host();
  Task<Result<>> join(HostSurvey survey);
  Task<Result<>> start_in_last_range(HostSurvey survey);
  Task<Result<>> leave(HostSurvey survey);
  Task<Result<>> apply(HostPlan plan, std::vector<std::string> problems);
  Task<Result<>> let_pods_through();
  Result<> take_lock();

  Task<> check_peers();
  void review_checks();

  kube::Client& client_;
  Loop& loop_;
  const Self self_;
  Callback on_change_;
  Fd lock_;
  Result<Home> home_ = fail("the Nodes have not been listed yet");
  bool synced_once_ = false;
  std::optional<TimePoint> failing_since_;
  bool conclusive_ = false;
  bool has_userspace_proxy_ = false;
  std::string cut_off_;  // As in RoutePlan.
  int peer_count_ = 0;
  int direct_count_ = 0;
  TimePoint forwarding_due_;
  log::ThrottledWarning setup_warning_{"the pod network"};
  log::ThrottledWarning route_warning_{"routing to the other nodes' pods"};
  log::ThrottledWarning peers_warning_{"reaching the other nodes' pods"};
  Wakeup changed_;
  Wakeup checks_due_;
  PeerChecks checks_;
  std::unique_ptr<Pinger> pinger_;
  FirewallTable firewall_;
  std::optional<kube::Informer<Peer>> nodes_;
  std::optional<kube::Informer<Peer>> gateways_;
  Job host_job_;
  Job checks_job_;
};

}  // namespace minion::network
