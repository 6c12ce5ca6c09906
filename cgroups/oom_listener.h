// Learns on cgroup v1 whether a cgroup has run out of memory, even after the cgroup is removed.
#pragma once

#include <string>

#include "cgroups/layout.h"
#include "common/base/files.h"

namespace minion::cgroups {

class OomListener {
 public:
  // Makes the cgroup in the memory hierarchy, if it is not there yet.
  static Result<OomListener> open(const Layout& layout, const std::string& cgroup);

  // Whether it, or a cgroup above it, has run out of memory since the last call.
  bool has_heard_oom();

 private:
  OomListener(Fd control, Fd events) : control_(std::move(control)), events_(std::move(events)) {}

  Fd control_;
  Fd events_;
};

}  // namespace minion::cgroups
