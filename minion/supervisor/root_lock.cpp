#include "minion/supervisor/root_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include "common/base/time.h"

namespace minion::supervisor {

Result<Fd> lock_root_directory(const std::string& root_dir) {
  const std::string path = root_dir + "/minion.lock";
  // Whoever can open the file can hold the lock, so only the owner may.
  auto file = make_directories(root_dir).and_then(
      [&] { return open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600); });
  if (!file) {
    return fail("{}; give --root-dir a directory that this user can write to",
                file.error().message);
  }
  const TimePoint deadline = Clock::now() + 2s;
  while (flock(file->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock {}", path);
    if (Clock::now() > deadline) {
      return fail({.message = fmt::format("another minion is running in {}; stop it ('minion "
                                          "status' shows it), or give this one its own --root-dir",
                                          root_dir),
                   .code = errno_code(EWOULDBLOCK)});
    }
    std::this_thread::sleep_for(20ms);
  }
  return file;
}

}  // namespace minion::supervisor
