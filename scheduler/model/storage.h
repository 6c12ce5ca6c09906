// PersistentVolumeClaims, PersistentVolumes and StorageClasses, with the fields needed to match
// them.
#pragma once

#include "common/base/units.h"
#include "common/kube/claims.h"
#include "scheduler/model/node.h"
#include "scheduler/model/selector.h"

namespace minion::scheduler {

constexpr std::string_view kSelectedNodeAnnotation = "volume.kubernetes.io/selected-node";

struct StorageClaim : kube::VolumeClaim {
  std::string storage_class;
  std::string attributes_class;
  Bytes size;
  std::vector<std::string> access_modes;
  std::string volume_mode;
  std::optional<Selector> selector;
  std::string named_volume;  // spec.volumeName, whether or not the claim is bound to it yet.
  std::string selected_node;
};

struct StorageVolume : kube::PersistentVolume {
  std::string storage_class;
  std::string attributes_class;
  bool available = false;
  std::string host;       // Set if its node affinity admits only one value of kHostnameLabel.
  std::string claim_key;  // The key of the claim that it is bound to or kept for.

  bool is_kept_for(const StorageClaim& wanted) const;
  // Whether it is free and has all that the claim asks for.
  bool can_meet(const StorageClaim& wanted) const;
};

struct StorageClass {
  kube::Meta meta;
  bool waits_for_pod = false;  // WaitForFirstConsumer.
  std::string provisioner;
  std::vector<Selector> topologies;  // If there are any, one must match.

  bool provisions() const { return provisioner != "kubernetes.io/no-provisioner"; }
  bool allows(const StringMap& node_labels) const;
};

StorageClaim decode_storage_claim(JsonView object);
StorageVolume decode_storage_volume(JsonView object);
StorageClass decode_storage_class(JsonView object);

}  // namespace minion::scheduler
