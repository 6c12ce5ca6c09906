// Which pods each Service selects, without a pass over all pods or all Services.
#pragma once

#include <unordered_map>

#include "scheduler/core/endpoints/plan_slices.h"

namespace minion::scheduler {

// Pods that have no host IP yet, and Services that have no selector, are not indexed.
class ServiceIndex {
 public:
  // As from an Informer: `before` is null for a new object, and `after` for a deleted one.
  void change(const PodPointer& before, const PodPointer& after);
  void change(const ServicePointer& before, const ServicePointer& after);

  std::vector<const Pod*> pods_of(const Service& service) const;  // Sorted by name.
  std::vector<const Service*> services_of(const Pod& pod) const;

 private:
  // The key is a hash of a namespace and a label, so what is found must still be matched against
  // the selector.
  template <class Pointer>
  using Index = std::unordered_map<std::size_t, std::map<kube::Uid, Pointer>>;

  Index<PodPointer> pods_;          // Under each of their labels.
  Index<ServicePointer> services_;  // Under one label of their selectors.
};

}  // namespace minion::scheduler
