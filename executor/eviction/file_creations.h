// Tells who is creating files on a file system. Counting each pod's files would take too long where
// there are millions, and could not tell apart the pods that share a directory.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/base/result.h"
#include "common/base/time.h"

namespace minion::executor::eviction {

// The files that were created, less those that were removed, by the name of whoever did it.
using FileCreations = std::map<std::string, std::int64_t>;

// Listens to the whole file system of `path`, until it has heard enough to judge by or `longest`
// has passed. It blocks meanwhile. It needs root and Linux 5.9. `name_of` is asked at once about
// each process, since that may not live long.
Result<FileCreations> sample_file_creations(const std::string& path, Duration longest,
                                            const std::function<std::string(pid_t)>& name_of);

}  // namespace minion::executor::eviction
