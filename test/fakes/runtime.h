// The fake container runtime: one executor's client of a ContainerEngine.
#pragma once

#include "test/fakes/container_engine.h"

namespace minion::fakes {

// Like a real runtime, it hears of the engine's changes a little later. An engine has one client at
// a time, and must outlive it.
std::unique_ptr<executor::Runtime> open_runtime(Loop& loop, ContainerEngine& engine,
                                                executor::Runtime::Handlers handlers);

}  // namespace minion::fakes
