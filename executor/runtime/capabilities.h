// A container's capabilities, read as containerd reads them. No I/O.
#pragma once

#include <string>
#include <vector>

#include "common/kube/pod_security.h"

namespace minion::executor {

// The whole set, in a form that leaves the runtime nothing to decide: one list is just "ALL", and
// the other has the exceptions. A runtime's own rule might let an addition win over a drop.
struct Capabilities {
  std::vector<std::string> add;
  std::vector<std::string> drop;
};

Capabilities resolve_capabilities(const kube::SecurityContext& security);

// The additions that grant nothing, since they name no capability. "CAP_CHOWN" is one: a policy
// that forbids "CHOWN" would not see it.
std::vector<std::string> unknown_capabilities(const kube::SecurityContext& security);

}  // namespace minion::executor
