// What the cluster says of its CSI drivers, as far as it bears on placement.
#pragma once

#include <map>
#include <memory>

#include "common/base/units.h"
#include "scheduler/model/selector.h"

namespace minion::scheduler {

// It has the name of its Node.
struct CsiNode {
  kube::Meta meta;
  // The drivers that have registered there, each with the most volumes that it can attach.
  std::map<std::string, std::int64_t, std::less<>> drivers;
};

struct CsiDriver {
  kube::Meta meta;
  bool publishes_capacity = false;
};

// A CSIStorageCapacity: what a class can still provision for some nodes.
struct StorageCapacity {
  kube::Meta meta;
  std::string storage_class;
  std::optional<Selector> nodes;
  Bytes largest_volume;
};

struct VolumeAttachment {
  kube::Meta meta;
  std::string node;
  std::string volume;  // The name of its PersistentVolume.
};

CsiNode decode_csi_node(JsonView object);
CsiDriver decode_csi_driver(JsonView object);
StorageCapacity decode_storage_capacity(JsonView object);
VolumeAttachment decode_volume_attachment(JsonView object);

}  // namespace minion::scheduler
