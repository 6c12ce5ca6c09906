// Declines the offers on which no task was launched.
#pragma once

#include "scheduler/core/tasks/failed_launch_tracker.h"

namespace minion::scheduler {

void decline_offers(Context& context, const MergedOffers& unused, const AgentTable& agents,
                    const SchedulingQueue& queue, const FailedLaunchTracker& failed_launches);

}  // namespace minion::scheduler
