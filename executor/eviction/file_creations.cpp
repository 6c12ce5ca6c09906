#include "executor/eviction/file_creations.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/fanotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/base/files.h"

namespace minion::executor::eviction {
namespace {

constexpr int kEnoughEvents = 500;

}  // namespace

Result<FileCreations> sample_file_creations(const std::string& path, Duration longest,
                                            const std::function<std::string(pid_t)>& name_of) {
  // Without their names, the kernel would merge the events of one directory.
  const Fd events(::fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_REPORT_DFID_NAME, O_RDONLY));
  if (!events ||
      ::fanotify_mark(events.get(), FAN_MARK_ADD | FAN_MARK_FILESYSTEM,
                      FAN_CREATE | FAN_DELETE | FAN_ONDIR, AT_FDCWD, path.c_str()) != 0) {
    return fail_errno("cannot watch the file system of {} with fanotify", path);
  }
  const TimePoint deadline = Clock::now() + longest;
  std::map<pid_t, std::string> names;
  FileCreations creations;
  std::array<char, 4096> buffer{};
  for (int heard = 0; heard < kEnoughEvents;) {
    pollfd readable{events.get(), POLLIN, 0};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (::poll(&readable, 1, static_cast<int>(std::max<std::int64_t>(left.count(), 0))) <= 0) break;
    const ssize_t size = ::read(events.get(), buffer.data(), buffer.size());
    if (size < 0) return fail_errno("cannot read the events of the file system of {}", path);
    fanotify_event_metadata event{};
    for (ssize_t at = 0; at < size; at += event.event_len, ++heard) {
      std::memcpy(&event, buffer.data() + at, sizeof event);
      const auto [name, is_new] = names.try_emplace(event.pid);
      if (is_new) name->second = name_of(event.pid);
      if ((event.mask & FAN_CREATE) != 0) ++creations[name->second];
      if ((event.mask & FAN_DELETE) != 0) --creations[name->second];
    }
  }
  return creations;
}

}  // namespace minion::executor::eviction
