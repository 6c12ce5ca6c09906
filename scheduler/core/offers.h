// Offers: asking for them, and answering each in the decision that follows its arrival.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

void answer_offers(State& state);

// Revives or suppresses. Tells when it next has something to do.
TimePoint regulate_offers(State& state);

}  // namespace minion::scheduler
