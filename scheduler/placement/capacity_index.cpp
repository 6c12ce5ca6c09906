#include "scheduler/placement/capacity_index.h"

namespace minion::scheduler {

CapacityIndex::CapacityIndex(const Storage& storage, const StorageClaim& claim) {
  for (const auto& [key, capacity] : storage.all<StorageCapacity>()) {
    if (capacity->storage_class != claim.storage_class || !capacity->nodes ||
        capacity->largest_volume < claim.size) {
      continue;
    }
    decltype(by_label_)::key_type label;
    for (const Requirement& each : capacity->nodes->requirements) {
      if (each.needs_one_value()) label = {each.key, each.values.front()};
    }
    by_label_.emplace(label, &*capacity->nodes);
  }
}

bool CapacityIndex::has_room_on(const Node& node) const {
  const auto has_match_under = [&](const decltype(by_label_)::key_type& label) {
    const auto [first, last] = by_label_.equal_range(label);
    return std::any_of(first, last,
                       [&](const auto& entry) { return entry.second->matches(node.meta.labels); });
  };
  return has_match_under({}) || std::ranges::any_of(node.meta.labels, has_match_under);
}

}  // namespace minion::scheduler
