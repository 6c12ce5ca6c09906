// What `init` puts in the API server.
#pragma once

#include "scheduler/init/plan.h"

namespace minion::scheduler::init {

Result<> wait_for_endpoint(Host& host, const Plan& plan);

// Our roles become those of this release. CoreDNS is created, and from then on is the operator's,
// except that it follows a change of the image that kubeadm names.
Result<> create_objects(Host& host, const Plan& plan);

Result<> wait_for_dns(Host& host, const Plan& plan);

}  // namespace minion::scheduler::init
