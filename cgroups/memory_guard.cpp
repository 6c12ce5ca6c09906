#include "cgroups/memory_guard.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "cgroups/usage.h"

namespace minion::cgroups {
namespace {

// Until it is killed a container eats into the executor's own memory, so this is short.
constexpr Duration kBetweenLooks = 50ms;

}  // namespace

MemoryGuard::MemoryGuard(Loop& loop, Layout layout, OnOutgrown on_outgrown)
    : loop_(loop),
      layout_(std::move(layout)),
      on_outgrown_(std::move(on_outgrown)),
      next_look_(loop) {}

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

// A container that only fills the page cache is throttled all the time, so events are not read
// as they come.
void MemoryGuard::wake() {
  if (readable_) readable_->on_readable(nullptr);
  if (!next_look_.pending()) next_look_.after(kBetweenLooks, [this] { look(); });
}

void MemoryGuard::look() {
  std::array<char, 4096> events;
  while (read(inotify_.get(), events.data(), events.size()) > 0) continue;
  if (readable_) readable_->on_readable([this] { wake(); });

  std::vector<std::string> outgrown;
  for (auto& [cgroup, watched] : watched_) {
    const bool over = outgrows(layout_, cgroup, watched.limit);
    if (std::exchange(watched.was_over, over) && over) outgrown.push_back(cgroup);
    // One that inotify had no room for is polled.
    if (over || watched.descriptor < 0) wake();
  }
  for (const std::string& cgroup : outgrown) {
    forget(cgroup);
    on_outgrown_(cgroup);
  }
}

}  // namespace minion::cgroups
