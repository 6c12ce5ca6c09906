#pragma once

#include "common/kube/client.h"

namespace minion::scheduler {

// Fails if a kube-scheduler leads that places the pods of this name. Both would place the same
// pods, and the stock one knows nothing of Mesos's offers.
Task<Result<>> check_for_stock_scheduler(kube::Client& client, std::string scheduler_name);

}  // namespace minion::scheduler
