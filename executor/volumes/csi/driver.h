// A driver that has registered, what its CSIDriver object asks of a node, and what follows from
// both for a volume. No I/O.
#pragma once

#include "common/kube/claims.h"
#include "common/kube/pod.h"
#include "executor/volumes/csi/protocol.h"

namespace minion::executor::csi {

struct Driver {
  std::string name;
  std::string socket;
  NodeInfo node;
  Capabilities capabilities;
};
using DriverPointer = std::shared_ptr<const Driver>;

// These refuse what the API server would not take into a CSINode, which all drivers share.
Result<> check_plugin(const PluginInfo& plugin);
Result<> check_node_info(const NodeInfo& node);

// The defaults are those of a driver that has no CSIDriver object.
struct DriverSettings {
  enum class FsGroupPolicy { kReadWriteOnceWithFsType, kFile, kNone };

  bool attach_required = true;
  bool wants_pod_info = false;
  bool requires_republish = false;
  bool serves_claims = true;
  bool serves_inline = false;
  FsGroupPolicy fs_group_policy = FsGroupPolicy::kReadWriteOnceWithFsType;
  std::vector<kube::TokenFile> tokens;  // They have no path.
  bool takes_tokens_as_secrets = false;
};

DriverSettings decode_driver_settings(JsonView csi_driver);

// In these, an inline volume is one with a CsiVolume that has no handle, and no access modes.
VolumeCapability capability_of(const kube::PersistentVolume& volume, const kube::Pod& pod,
                               const Capabilities& driver);
// Whether it is for the node to give the files of a writable volume to a pod's fsGroup.
bool node_applies_fs_group(const kube::PersistentVolume& volume, const DriverSettings& settings,
                           const Capabilities& driver);

// What podInfoOnMount adds to a volume's context.
StringMap pod_info(const kube::Pod& pod, bool is_inline);

}  // namespace minion::executor::csi
