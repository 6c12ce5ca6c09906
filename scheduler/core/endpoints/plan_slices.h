// The EndpointSlices that make a Service resolve to its pods' host ports.
#pragma once

#include "scheduler/model/minion_flags.h"
#include "scheduler/model/pod.h"
#include "scheduler/model/service.h"

namespace minion::scheduler {

struct Slice {
  kube::Meta meta;
  std::string content;  // A hash of the fields that this scheduler writes.
  bool has_ready_endpoint = false;
};

Slice decode_slice(JsonView object);

struct SlicePlan {
  std::map<std::string, Json> slices;  // By name.
  std::vector<std::string> warnings;   // Of pods that are left out.
  // Set if some pod has another address here than in Kubernetes' own slices, for good.
  std::optional<std::string> double_listing;
};

struct SliceInputs {
  NetworkMode mode;    // The scheduler's own.
  bool mixed = false;  // See core/network/mixed_networks.h.
  const std::map<std::string, NodePointer>& nodes;
};

// A slice has one set of ports for all its addresses, so pods share one only if their host ports
// are the same. `pods` are of the Service's namespace, and include all that it selects.
SlicePlan plan_slices(const Service& service, const std::vector<const Pod*>& pods,
                      const SliceInputs& inputs);

// Whether the change matters to the slices of the Node's pods. Either may be null.
bool affects_slices(const Node* before, const Node* after);

}  // namespace minion::scheduler
