// PersistentVolumeClaims, and the volumes that they may be bound to.
#pragma once

#include "common/kube/pod_volumes.h"
#include "common/kube/selector.h"

namespace minion::kube {

// On a Node. Without it the attach/detach controller leaves the Node's volumes alone.
constexpr std::string_view kControllerAttachesAnnotation =
    "volumes.kubernetes.io/controller-managed-attach-detach";

struct VolumeClaim {
  Meta meta;
  std::string volume;       // Empty until it is bound.
  bool single_pod = false;  // ReadWriteOncePod.
  Uid controller;           // The pod, for the claim of a generic ephemeral volume.
};

// A directory of the node's, or with the volume mode Block a device.
struct LocalVolume {
  std::string path;
};

struct PersistentVolume {
  Meta meta;
  Uid claim;
  std::variant<HostPathVolume, LocalVolume, NfsVolume, CsiVolume> source;
  Bytes size;
  bool is_block = false;
  std::vector<std::string> access_modes;
  std::vector<std::string> mount_options;
  std::optional<std::vector<NodeTerm>> nodes;  // One of them must match.
  std::string unsupported;                     // What about it Minion cannot honour.

  bool is_on(const Meta& node) const;
  // Empty unless it is a local or a hostPath volume.
  std::string host_path() const;
  bool has_access_mode(std::string_view mode) const;
};

// The "storage" of a list of resources, or zero.
Bytes decode_storage_size(JsonView amounts);
VolumeClaim decode_volume_claim(JsonView object);
PersistentVolume decode_persistent_volume(JsonView object);

// Whether the claim is the one that the pod's volume means. It is null if it does not exist.
Result<> check_claim_is_for(const Meta& pod, const ClaimVolume& wanted, const VolumeClaim* claim);

// Whether a pod can use the claim's volume, which is null if it does not exist.
Result<> check_binding(const VolumeClaim& claim, const PersistentVolume* volume);

}  // namespace minion::kube
