// Where `init` keeps things, and its record of what it has made on this host.
#pragma once

#include "common/base/json.h"
#include "scheduler/init/host.h"

namespace minion::scheduler::init {

// These are kubeadm's usual places.
constexpr const char* kKubernetesDirectory = "/etc/kubernetes";
constexpr const char* kManifestDirectory = "/etc/kubernetes/manifests";
constexpr const char* kAdminKubeconfig = "/etc/kubernetes/admin.conf";
constexpr const char* kEtcdData = "/var/lib/etcd";
// An etcd that finds no data makes some directories before it gives up, but not this one.
constexpr const char* kEtcdLog = "/var/lib/etcd/member/wal";
inline std::string pki_file(std::string_view name) {
  return fmt::format("/etc/kubernetes/pki/{}", name);
}

constexpr const char* kClusterFile = "/etc/minion/kubeadm.yaml";
constexpr const char* kSchedulerKubeconfig = "/etc/minion/scheduler.kubeconfig";
constexpr const char* kGatewayKubeconfig = "/etc/minion/gateway.kubeconfig";
constexpr const char* kSchedulerAccount = "minion-scheduler";

// It is written before any key, so whatever is on a host without it is somebody else's.
constexpr const char* kRecordFile = "/etc/kubernetes/minion-init.json";

struct Record {
  // The certificates and etcd's list of members have these two, so they never change.
  std::string name;
  std::string address;
  // The host whose etcd this one is to join. It is cleared once this one's member votes.
  std::string joining;
  std::string
      etcd_members;  // The --initial-cluster as of when this host founded etcd or joined it.
  // The ClusterConfiguration of the running control plane. Null until that has first come up.
  Json applied;
  bool changing = false;  // Some manifests may be of other settings than those.

  std::string etcd_peer_url() const { return fmt::format("https://{}:2380", address); }
  bool has_joined() const { return etcd_members.find(',') != std::string::npos; }
  Result<> save(Host& host) const;
};

// Gives nothing if `init` has not begun here.
Result<std::optional<Record>> read_record();

}  // namespace minion::scheduler::init
