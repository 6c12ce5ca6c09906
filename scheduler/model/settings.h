// The flags that affect the scheduler's decisions.
#pragma once

#include <map>
#include <memory>

#include "common/contract/pod_network.h"
#include "common/contract/resources.h"
#include "common/contract/revision.h"
#include "common/mesos/ids.h"
#include "common/mesos/resources.h"
#include "common/net/ipv4.h"
#include "scheduler/model/selector.h"

namespace minion::scheduler {

// How long an agent lets an executor take to shut down: a pod's default grace period of 30 s, and
// 15 s for the minion to end in.
constexpr Duration kShutdownGrace = 45s;

// The executor that this scheduler starts on an agent that has none.
struct ExecutorTemplate {
  mesos::ExecutorId id;
  std::shared_ptr<const Json> info;               // As in mesos::Executor.
  contract::CpuAndMemory size;                    // Including the static pods' requests.
  std::vector<kube::ContainerPort> static_ports;  // The static pods' host ports.
  // What the static pods' limits add to that on an agent without task limits.
  contract::CpuAndMemory up_to_limits;

  // The same for a minion that is upgraded in place.
  contract::Revision revision;
  std::string program_url;
  Bytes program_size;
  std::string static_pods;  // Their zip.
};

enum class Strategy { kSpread, kPack };

struct Settings {
  std::string scheduler_name = "default-scheduler";
  mesos::Roles framework_roles = {"*"};
  mesos::Roles default_pod_roles = {"*"};
  Selector agent_selector;
  contract::Defaults defaults;
  // Once a task has disk, an agent that enforces quotas holds the sandbox to the tasks' sum. This
  // is room for the program, and for its logs with their default limits.
  Bytes least_task_disk = mebibytes(160);
  std::string pod_network{contract::kOverlayNetwork};
  Subnet cluster_cidr{{10U << 24U | 224U << 16U}, 11};
  // The hosts that every agent must go on reaching, each with what it is, such as "the API server".
  std::map<Ipv4, std::string> control_hosts;
  bool host_port_endpoints = false;
  Strategy strategy = Strategy::kSpread;
  bool preemption = true;
  bool run_on_all_agents = false;
  bool node_ports_on_all_agents = true;
  bool issues_certificates = false;
  Duration rebalance_interval = 0s;  // Zero for never.
  Duration maintenance_lead_time = 1h;
  Duration idle_executor_timeout = 20min;  // Zero for never.
  Duration bind_timeout = 10min;
  Duration initial_pod_backoff = 1s;
  Duration max_pod_backoff = 60s;
  Duration bound_pod_timeout = 5min;
  Duration lost_agent_timeout = 10min;
  Duration reconcile_interval = 5min;
  Duration upgrade_min_ready = 2s;
  Duration upgrade_timeout = 2min;
  ExecutorTemplate executor;
};

// "a, b,,a" gives a and b.
mesos::Roles parse_roles(std::string_view list);

}  // namespace minion::scheduler
