// Finds the leading master in ZooKeeper.
//
// Each look-up has a short session of its own. A watch would add nothing, because a master that
// loses the lead exits, and the subscription ends with it.
#pragma once

#include "scheduler/shell/masters.h"

namespace minion::scheduler {

Task<Result<mesos::MasterAddress>> ask_zookeeper(Loop& loop, MasterLocation location, bool by_name);

}  // namespace minion::scheduler
