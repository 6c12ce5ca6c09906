#include "cgroups/oom_listener.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace minion::cgroups {

Result<OomListener> OomListener::open(const Layout& layout, const std::string& cgroup) {
  const std::string directory = layout.find("memory")->mount_point + cgroup;
  if (auto made = make_directories(directory); !made) return fail(made.error());
  auto control = open_file(directory + "/memory.oom_control", O_RDONLY);
  if (!control) return fail(control.error());
  const auto requests = open_file(directory + "/cgroup.event_control", O_WRONLY);
  if (!requests) return fail(requests.error());
  Fd events(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!events) return fail_errno("cannot make an eventfd");
  const auto asked = write_all(requests->get(), fmt::format("{} {}", events.get(), control->get()));
  if (!asked) return fail(asked.error(), "cannot listen to the cgroup {}", cgroup);
  return OomListener(std::move(*control), std::move(events));
}

// The kernel also signals the cgroup's removal, once, after its files have become unreadable.
bool OomListener::has_heard_oom() {
  eventfd_t signals = 0;
  if (eventfd_read(events_.get(), &signals) != 0) return false;
  char first = 0;
  return signals > 1 || pread(control_.get(), &first, 1, 0) == 1;
}

}  // namespace minion::cgroups
