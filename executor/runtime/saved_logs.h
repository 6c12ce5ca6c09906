// The logs of containers that are gone, while their pod is not. Each is the file
// POD_DIR/logs/CONTAINER/ATTEMPT.ID, in which every line begins with its time and a space.
#pragma once

#include <optional>
#include <string>

#include "executor/runtime/streams.h"

namespace minion::executor {

constexpr std::string_view kSavedLogsName = "logs";

// Copies a container's log, and drops all but the two latest attempts of that name. It does nothing
// if the copy exists, or if the pod's directory does not. `streams` must outlive the task.
Task<Result<>> save_log(Loop& loop, Streams& streams, std::string pod_dir, ContainerId id,
                        ContainerIdentity identity);

// Each gives the path of a file. `container` may be any text.
std::optional<std::string> find_saved_log(const std::string& pod_dir, std::string_view container,
                                          const ContainerId& id);
std::optional<std::string> find_latest_saved_log(const std::string& pod_dir,
                                                 std::string_view container, bool previous);

Task<Result<std::unique_ptr<LogReader>>> open_saved_log(Loop& loop, std::string path,
                                                        LogQuery query);

}  // namespace minion::executor
