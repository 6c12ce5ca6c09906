#pragma once

#include <memory>

#include "common/kube/meta.h"
#include "common/net/ipv4.h"
#include "scheduler/model/selector.h"

namespace minion::scheduler {

struct Service {
  struct Port {
    std::string name;
    std::string protocol;
    std::string app_protocol;
    int target_number = 0;
    std::string target_name;  // Set if the targetPort is a name.
  };
  enum class Distribution { kAnywhere, kSameZone, kSameNode };

  kube::Meta meta;
  Selector selector;  // Empty if this scheduler does not manage the Service's endpoints.
  std::vector<Port> ports;
  std::optional<Ipv4> cluster_ip;
  std::vector<int> node_ports;  // With its healthCheckNodePort.
  Distribution distribution = Distribution::kAnywhere;
  bool headless = false;
  bool publishes_not_ready = false;
};

using ServicePointer = std::shared_ptr<const Service>;

Service decode_service(JsonView object);

}  // namespace minion::scheduler
