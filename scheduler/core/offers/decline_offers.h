// Declines the offers on which no task was launched.
#pragma once

#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

void decline_offers(Context& context, const MergedOffers& unused, const SchedulingQueue& queue);

}  // namespace minion::scheduler
