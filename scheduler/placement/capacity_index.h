// The nodes for which a class can provision one claim, according to CSIStorageCapacity objects.
#pragma once

#include "scheduler/placement/storage.h"

namespace minion::scheduler {

class CapacityIndex {
 public:
  // It is valid until the storage next changes.
  CapacityIndex(const Storage& storage, const StorageClaim& claim);

  bool has_room_on(const Node& node) const;

 private:
  // A driver of local disks has an object for each node, so each selector is filed under a label
  // that it demands. Those that demand none are under the empty label.
  std::multimap<std::pair<std::string_view, std::string_view>, const Selector*> by_label_;
};

}  // namespace minion::scheduler
