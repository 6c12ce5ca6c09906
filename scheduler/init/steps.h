// The steps of `init`. Each makes what is missing and keeps what is there, so that `init` can start
// again from the first after any failure.
#pragma once

#include "scheduler/init/plan.h"

namespace minion::scheduler::init {

Result<> carry_out(Host& host, Plan& plan);

}  // namespace minion::scheduler::init
