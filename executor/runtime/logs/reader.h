// Reads the log of a container that is gone from its files, the rotated ones included.
#pragma once

#include "executor/runtime/logs/pod_logs.h"
#include "executor/runtime/streams.h"

namespace minion::executor {

Task<Result<std::unique_ptr<LogReader>>> open_container_log(Loop& loop, ContainerLog log,
                                                            LogQuery query);

}  // namespace minion::executor
