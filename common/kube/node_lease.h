// A node's heartbeat. The executor renews it while it runs, and the scheduler at other times.
#pragma once

#include "common/kube/client.h"
#include "common/kube/meta.h"

namespace minion::kube {

constexpr Duration kBetweenNodeLeaseRenewals = 10s;  // A kubelet's.

// Makes the Lease if there is none.
Task<Result<Json>> renew_node_lease(Client& client, Meta node);

}  // namespace minion::kube
