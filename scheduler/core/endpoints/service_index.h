// Which pods each Service selects, without a pass over all pods or all Services.
#pragma once

#include <unordered_map>

#include "scheduler/core/endpoints/plan_slices.h"

namespace minion::scheduler {

using ServicePointer = std::shared_ptr<const Service>;

// It leaves out the pods that have no host yet, and the Services that have no selector.
class ServiceIndex {
 public:
  // As from an Informer.
  void change(const PodPointer& before, const PodPointer& after);
  void change(const ServicePointer& before, const ServicePointer& after);

  std::vector<const Pod*> pods_of(const Service& service) const;  // By name.
  std::vector<const Service*> services_of(const Pod& pod) const;

 private:
  // By a hash of a namespace and a label. What is found there is only a candidate.
  template <class Pointer>
  using Index = std::unordered_map<std::size_t, std::map<kube::Uid, Pointer>>;

  Index<PodPointer> pods_;          // Under each of their labels.
  Index<ServicePointer> services_;  // Under one label of their selectors.
};

}  // namespace minion::scheduler
