// The EndpointSlices that make a Service resolve to its pods' host ports.
#pragma once

#include "scheduler/model/pod.h"

namespace minion::scheduler {

struct Service {
  struct Port {
    std::string name;
    std::string protocol;
    std::string app_protocol;
    int target_number = 0;
    std::string target_name;  // Set if the targetPort is a name.
  };

  kube::Meta meta;
  Selector selector;  // Empty if this scheduler does not manage the Service's endpoints.
  std::vector<Port> ports;
  bool headless = false;
  bool publishes_not_ready = false;
};

Service decode_service(JsonView object);

struct Slice {
  kube::Meta meta;
  std::string content;  // A hash of the fields that this scheduler writes.
};

Slice decode_slice(JsonView object);

struct SlicePlan {
  std::map<std::string, Json> slices;  // By name.
  std::vector<std::string> warnings;
};

// A slice has one set of ports for all its addresses, so pods share one only if their host ports
// are the same. `pods` are of the Service's namespace, and include all that it selects.
SlicePlan plan_slices(const Service& service, const std::vector<const Pod*>& pods);

}  // namespace minion::scheduler
