// What the executor and the proxy tell their supervisor, and `minion status` shows.
// docs/debugging.md has the JSON form.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/contract/extension.h"
#include "common/contract/upgrade.h"
#include "common/http/credential.h"
#include "common/kube/pod_status.h"
#include "common/mesos/ids.h"

namespace minion::contract {

enum class ConnectionState { kUnused, kConnecting, kConnected, kUnavailable };
std::string_view to_string(ConnectionState state);

struct ConnectionReport {
  ConnectionState state = ConnectionState::kConnecting;
  std::string address;
  std::string problem;

  bool operator==(const ConnectionReport&) const = default;
};

// The cgroup that holds the pods. An amount is absent if it cannot be read or has no limit.
struct CgroupReport {
  std::string path;
  std::string version;  // Empty until the host's cgroups have been found.
  std::string driver;
  bool contained = false;  // Whether the pods' containers are really inside it.
  std::optional<Bytes> memory;
  std::optional<Bytes> memory_limit;
  std::optional<std::chrono::duration<double>> cpu_time;
  std::optional<Millicpu> cpu_limit;

  bool operator==(const CgroupReport&) const = default;
};

// The container runtime's part of the executor's report.
struct RuntimeReport {
  ConnectionReport connection;
  CgroupReport cgroup;

  bool operator==(const RuntimeReport&) const = default;
};

struct NetworkReport {
  std::string mode;   // Empty until the node has a name.
  std::string range;  // Empty unless the host is on the flat network, as the next three are zero.
  int mtu = 0;
  int peers = 0;
  int direct_peers = 0;               // Those that are reached without the tunnel.
  std::vector<std::string> problems;  // They are among the daemon's too.

  bool operator==(const NetworkReport&) const = default;
};

struct PortReport {
  std::string protocol;
  int container_port = 0;
  int host_port = 0;  // Zero for none.

  bool operator==(const PortReport&) const = default;
};

struct PodReport {
  std::string ns;
  std::string name;
  kube::Uid uid;
  kube::Phase phase = kube::Phase::kPending;
  std::string reason;  // What `kubectl get pods` would show in place of the phase.
  int ready_containers = 0;
  int containers = 0;
  int restarts = 0;
  bool is_static = false;
  mesos::TaskId task;
  std::string ip;
  std::vector<PortReport> ports;

  bool operator==(const PodReport&) const = default;
};

struct ExecutorReport {
  std::string node;
  ConnectionReport mesos;
  ConnectionReport api_server;
  RuntimeReport runtime;
  std::vector<PodReport> pods;
  std::optional<WallTime> certificate_expiry;  // Of the certificate that the scheduler issued.
  std::vector<OwnerUsage> usage;               // Only under Mesos, as are the next two.
  std::string revision;
  std::optional<UpgradeStatus> upgrade;
  NetworkReport network;
  http::Credentials credentials;

  bool operator==(const ExecutorReport&) const = default;
};

// One of the executor's connections, with its names.
struct NamedConnection {
  std::string_view key;    // In JSON and in metrics.
  std::string_view title;  // For people.
  const ConnectionReport& report;
};
std::vector<NamedConnection> connections_of(const ExecutorReport& executor);

// One address of a Service.
struct ServiceReport {
  std::string ns;
  std::string name;
  std::string address;
  std::string protocol;
  std::vector<std::string> backends;  // Only the first few.
  std::int64_t backend_count = 0;

  bool operator==(const ServiceReport&) const = default;
};

enum class ProxyState { kStandby, kStarting, kServing };
std::string_view to_string(ProxyState state);

struct ProxyReport {
  std::string mode;
  ProxyState state = ProxyState::kStarting;
  std::vector<ServiceReport> services;  // Only the first few hundred.
  std::int64_t service_count = 0;
  std::int64_t route_changes = 0;
  http::Credentials credentials;

  bool operator==(const ProxyReport&) const = default;
};

struct DaemonReport {
  // Whether the daemon's start is over. An executor's is once it has tried the container runtime,
  // since until then it may still find the host unfit and exit.
  bool ready = false;
  std::vector<std::string> problems;  // Each says what is wrong, and the remedy.
  std::variant<ExecutorReport, ProxyReport> details;

  // These three are an executor's, and matter only in an upgrade.
  std::vector<std::string> pressures;  // The types of the Node's pressure conditions that hold.
  std::string unfinished;              // A hook or a stop that the next executor would repeat.
  std::string objection;               // Why its trial must end now.

  bool operator==(const DaemonReport&) const = default;
};

// What counts against a minion on trial, unless the one before it had the same.
struct Shortcomings {
  std::vector<std::string> problems;
  StringMap by_subject;  // A sentence for each static pod that is not ready, and for each pressure.

  void add(const DaemonReport& report);
};

// As in `minion status --json`, where the executor's members are the instance's own.
Json encode(const ExecutorReport& report);
Json encode(const ProxyReport& report);
Result<ExecutorReport> decode_executor_report(JsonView json);
Result<ProxyReport> decode_proxy_report(JsonView json);

// As a child sends it to its supervisor.
Json encode(const DaemonReport& report);
Result<DaemonReport> decode_daemon_report(JsonView json);

}  // namespace minion::contract
