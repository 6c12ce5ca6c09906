// What `init` puts in the API server.
#pragma once

#include "scheduler/init/plan.h"

namespace minion::scheduler::init {

// Our roles become those of this release. CoreDNS is created, and from then on is the operator's.
Result<> create_objects(Host& host, const Plan& plan);

Result<> wait_for_dns(Host& host, const Plan& plan);

}  // namespace minion::scheduler::init
