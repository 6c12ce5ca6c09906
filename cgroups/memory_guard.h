// Stands in for the kernel's OOM killer, for cgroups that are held by OverMemory::kThrottle.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cgroups/layout.h"
#include "common/base/loop.h"

namespace minion::cgroups {

class MemoryGuard {
 public:
  // Called once for a cgroup that stays over its limit, which is then no longer watched.
  using OnOverLimit = std::function<void(const std::string& cgroup)>;

  MemoryGuard(Loop& loop, Layout layout, OnOverLimit on_over_limit);

  void watch(const std::string& cgroup, Bytes limit);
  void forget(const std::string& cgroup);

 private:
  struct Watched {
    int descriptor = -1;
    Bytes limit;
    bool was_over = false;
  };

  void wake();
  void check();

  Loop& loop_;
  Layout layout_;
  OnOverLimit on_over_limit_;
  std::map<std::string, Watched> watched_;
  Fd inotify_;
  std::optional<FdWatch> readable_;
  Timer next_check_;
};

}  // namespace minion::cgroups
