#include "cgroups/memory_guard.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "cgroups/usage.h"

namespace minion::cgroups {
namespace {

// This is short because a container that is over its limit uses the executor's own memory until it
// is killed.
constexpr Duration kCheckInterval = 50ms;

}  // namespace

MemoryGuard::MemoryGuard(Loop& loop, Layout layout, OnOverLimit on_over_limit)
    : loop_(loop),
      layout_(std::move(layout)),
      on_over_limit_(std::move(on_over_limit)),
      next_check_(loop) {}

void MemoryGuard::watch(const std::string& cgroup, Bytes limit) {
  if (!inotify_) {
    inotify_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify_) readable_.emplace(loop_, inotify_.get());
  }
  // The kernel counts in this file each time that it throttles the cgroup.
  const std::string events = layout_.find("memory")->mount_point + cgroup + "/memory.events";
  const int descriptor = inotify_add_watch(inotify_.get(), events.c_str(), IN_MODIFY);
  watched_[cgroup] = {descriptor, limit};
  wake();
}

void MemoryGuard::forget(const std::string& cgroup) {
  if (const auto node = watched_.extract(cgroup)) {
    inotify_rm_watch(inotify_.get(), node.mapped().descriptor);
  }
}

// A container that only fills the page cache is throttled all the time. So the guard does not read
// each event as it comes, and checks once in kCheckInterval at most.
void MemoryGuard::wake() {
  if (readable_) readable_->on_readable(nullptr);
  if (!next_check_.pending()) next_check_.after(kCheckInterval, [this] { check(); });
}

void MemoryGuard::check() {
  std::array<char, 4096> events;
  while (read(inotify_.get(), events.data(), events.size()) > 0) continue;
  if (readable_) readable_->on_readable([this] { wake(); });

  std::vector<std::string> over_limit;
  for (auto& [cgroup, watched] : watched_) {
    const bool over = exceeds_limit(layout_, cgroup, watched.limit);
    if (std::exchange(watched.was_over, over) && over) over_limit.push_back(cgroup);
    // A cgroup that inotify had no room to watch is polled.
    if (over || watched.descriptor < 0) wake();
  }
  for (const std::string& cgroup : over_limit) {
    forget(cgroup);
    on_over_limit_(cgroup);
  }
}

}  // namespace minion::cgroups
