// PersistentVolumeClaims, and the local and hostPath volumes that they may be bound to.
#pragma once

#include "common/kube/pod_volumes.h"
#include "common/kube/selector.h"

namespace minion::kube {

struct VolumeClaim {
  Meta meta;
  std::string volume;       // Empty until it is bound.
  bool single_pod = false;  // ReadWriteOncePod.
};

struct PersistentVolume {
  Meta meta;
  Uid claim;
  HostPathVolume directory;
  bool is_local = false;                       // Else a hostPath, which ignores fsGroup.
  std::optional<std::vector<NodeTerm>> nodes;  // One of them must match.
  std::string unsupported;                     // What about it Minion cannot honour.

  bool is_on(const Meta& node) const;
};

VolumeClaim decode_volume_claim(JsonView object);
PersistentVolume decode_persistent_volume(JsonView object);

// Whether a pod can use the claim of that name. Each is null if it does not exist.
Result<> check_claim(std::string_view name, const VolumeClaim* claim,
                     const PersistentVolume* volume);

}  // namespace minion::kube
