// etcd, the API server and the controller manager, which minion-control-plane.service runs.
#pragma once

#include "scheduler/init/kubeadm.h"

namespace minion::scheduler::init {

struct StaticPod {
  const char* name;    // Also that of its container, its image and its manifest.
  const char* phase;   // Of `kubeadm init`, which writes its manifest.
  const char* health;  // A URL, in which {} is this host's address.

  std::string manifest() const { return fmt::format("{}/{}.yaml", kManifestDirectory, name); }
};

// In the order in which they start.
constexpr StaticPod kStaticPods[] = {
    {"etcd", "etcd local", "http://127.0.0.1:2381/health"},
    {"kube-apiserver", "control-plane apiserver", "https://{}:6443/readyz"},
    {"kube-controller-manager", "control-plane controller-manager",
     "https://127.0.0.1:10257/healthz"},
};

constexpr StaticPod kEtcd = kStaticPods[0];
constexpr const char* kControlPlaneUnit = "minion-control-plane";

// Has kubeadm write the manifest. If that changes it, this waits for the old container to go.
Result<> write_manifest(Host& host, const Kubeadm& kubeadm, const StaticPod& pod);

// Ends the pod's container if that is older than its certificates, and says whether it did. The
// minion then starts it again, so this fails while the minion is stopped.
Result<bool> restart_if_outdated(Host& host, const StaticPod& pod);

Result<> wait_until_healthy(Host& host, const Record& record, const StaticPod& pod);

}  // namespace minion::scheduler::init
