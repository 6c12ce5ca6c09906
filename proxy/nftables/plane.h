// The nftables data plane. The kernel carries the traffic, so it goes on when the proxy ends.
#pragma once

#include <optional>
#include <set>

#include "common/base/log.h"
#include "common/base/semaphore.h"
#include "common/base/task.h"
#include "common/net/iptables.h"
#include "common/net/nft.h"
#include "proxy/data_plane.h"
#include "proxy/nftables/kernel_table.h"

namespace minion::proxy {

// Whether this host's nft and kernel take each kind of rule that we write. It changes nothing.
Result<> check_nftables();

// Removes the table that a proxy in this mode has left, if there is one.
Task<Result<>> remove_nftables_table(Loop& loop);

class NftablesPlane : public DataPlane {
 public:
  explicit NftablesPlane(Loop& loop);

  void apply(RouteChanges changes) override;
  void set_pod_bridges(PodBridges bridges) override;
  void renew_borrowed_ports() override;
  bool serving() const override { return serving_; }
  bool settled() const override { return settled_; }
  bool healthy() const override;
  std::vector<std::string> problems() const override;

 private:
  Task<> maintain_table();
  Task<Result<>> rebuild();
  Task<Result<>> write_changes();
  Task<Result<>> commit(std::string script);
  Task<> write_lease();
  void notice_other_writer();
  void delete_stale_flows(bool of_all_frontends);
  Task<> maintain_forwarding_rules();
  const ServiceRoute* find_route(const Frontend& frontend) const;

  Loop& loop_;
  std::map<Frontend, ServiceRoutePointer> routes_;
  std::set<Frontend> unwritten_;
  std::set<Frontend> flows_to_check_;  // Those whose UDP flows are to be checked.
  PodBridges bridges_ = usual_pod_bridges();
  std::optional<Ruleset> ruleset_;
  bool in_sync_ = false;  // The kernel holds what ruleset_ says.
  bool serving_ = false;
  bool settled_ = false;
  std::optional<TimePoint> failing_since_;

  log::ThrottledWarning table_warning_{"writing the nftables rules"};
  log::ThrottledWarning flow_warning_{"moving UDP flows"};
  log::ThrottledWarning forwarding_warning_{"forwarding to backends"};
  nft::Writer writer_;
  Wakeup wakeup_;
  Wakeup forwarding_due_;
  iptables::DockerDropWatch docker_drops_;
  Semaphore transaction_{1};
  Job table_job_;
  Job lease_job_;
  Job forwarding_job_;
};

}  // namespace minion::proxy
