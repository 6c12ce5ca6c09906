#include "executor/instance/host_mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>

namespace minion::executor {
namespace {

constexpr std::string_view kStagingName = ".workbench";

// With socket activation this is systemd, whose mounts the runtime sees too.
Result<pid_t> find_listener(const std::string& socket) {
  const Fd connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.copy(address.sun_path, sizeof(address.sun_path) - 1);
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (::connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
      ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return fail_errno("cannot connect to {}", socket);
  }
  if (peer.pid == 0)
    return fail("the container runtime is outside our PID namespace; run Minion in the host's");
  return peer.pid;
}

// The calling thread stays there for good.
Result<> enter_namespace_of(pid_t process) {
  const auto space = open_file(fmt::format("/proc/{}/ns/mnt", process), O_RDONLY);
  if (!space) return fail(space.error());
  if (::unshare(CLONE_FS) != 0 || ::setns(space->get(), CLONE_NEWNS) != 0) {
    return fail_errno("it takes CAP_SYS_ADMIN and CAP_SYS_CHROOT");
  }
  return {};
}

bool change_propagation(const std::string& point, unsigned long kind) {
  return ::mount(nullptr, point.c_str(), nullptr, kind, nullptr) == 0;
}

bool make_all_read_only(const std::string& point) {
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY};
  return ::mount_setattr(AT_FDCWD, point.c_str(), AT_RECURSIVE, &change, sizeof(change)) == 0;
}

Result<> make_mount_point(const std::string& point, bool for_directory) {
  if (for_directory) return make_directories(point);
  return replace_file(point, "");
}

// A new bind mount is a peer of its source, as is each copy of it that propagates, so unmounting
// what appears beneath one would unmount the same on the host. On a private staging mount it has no
// copies, and can become a slave, which only follows, before it is moved into place.
Result<> bind_through_staging(const std::string& staging, const Fd& source,
                              const std::string& point, BindMode mode) {
  struct stat info {};
  if (::fstat(source.get(), &info) != 0 ||
      ::mount("tmpfs", staging.c_str(), "tmpfs", 0, "mode=700") != 0 ||
      !change_propagation(staging, MS_PRIVATE)) {
    return fail_errno("cannot mount {}", staging);
  }
  const std::string draft = staging + "/draft";
  for (const std::string& each : {draft, point}) {
    if (auto made = make_mount_point(each, S_ISDIR(info.st_mode)); !made) return made;
  }
  const std::string path = fmt::format("/proc/self/fd/{}", source.get());
  const bool recursive = mode == BindMode::kRecursiveReadOnly;
  if (::mount(path.c_str(), draft.c_str(), nullptr, recursive ? MS_BIND | MS_REC : MS_BIND,
              nullptr) != 0 ||
      !change_propagation(draft, MS_SLAVE | MS_REC) || (recursive && !make_all_read_only(draft)) ||
      ::mount(draft.c_str(), point.c_str(), nullptr, MS_MOVE, nullptr) != 0) {
    return fail_errno("cannot mount {}", point);
  }
  return {};
}

}  // namespace

Result<> in_runtime_namespace(const std::string& socket, const std::function<Result<>()>& work) {
  Result<> outcome;
  try {
    std::thread([&] {
      const Result<> entered = find_listener(socket).and_then(enter_namespace_of);
      outcome = entered ? work()
                        : fail(entered.error(), "entering the container runtime's mount namespace");
    }).join();
  } catch (const std::system_error& error) {
    return fail("cannot start a thread: {}", error.what());
  }
  return outcome;
}

std::string mount_points_of(const std::string& pod_dir) {
  return pod_dir + "/mounts";
}

Result<> mount_tmpfs(const std::string& point, Bytes size, std::optional<std::int64_t> group) {
  if (auto made = make_directories(point); !made) return made;
  struct stat inside {};
  struct stat outside {};
  if (::stat(point.c_str(), &inside) != 0 || ::stat(parent_path(point).c_str(), &outside) != 0) {
    return fail_errno("cannot examine {}", point);
  }
  if (inside.st_dev != outside.st_dev) return {};

  // Empty files cost memory too, so their number is bounded. To tmpfs zero means no bound.
  constexpr std::int64_t kBytesPerInode = 4096;
  const std::string options =
      fmt::format("size={},nr_inodes={},mode={},gid={}", std::max<std::int64_t>(size.count, 1),
                  std::max<std::int64_t>(size.count / kBytesPerInode, 64), group ? "3777" : "1777",
                  group.value_or(0));
  if (::mount("tmpfs", point.c_str(), "tmpfs", 0, options.c_str()) != 0) {
    return fail_errno("cannot mount a tmpfs on {}", point);
  }
  return {};
}

Result<> mount_open_file(const Fd& source, const std::string& point, BindMode mode) {
  const std::string staging = fmt::format("{}/{}", parent_path(point), kStagingName);
  const Result<> bound =
      remove_mount_point(point)
          .and_then([&] { return remove_mount_point(staging); })
          .and_then([&] { return make_directories(staging); })
          .and_then([&] { return bind_through_staging(staging, source, point, mode); });
  const Result<> cleared = remove_mount_point(staging);
  return bound ? cleared : bound;
}

// The call came with Linux 5.12. It checks the caller's rights first, and then finds nothing to
// change.
bool can_mount_recursively_read_only() {
  mount_attr no_change{};
  return ::mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &no_change, sizeof(no_change)) == 0;
}

// Removing the mount point also frees the copies of the mount that other namespaces have.
Result<> remove_mount_point(const std::string& point) {
  if (base_name(point) == kStagingName) change_propagation(point, MS_PRIVATE | MS_REC);
  while (::umount2(point.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) continue;
  if (std::remove(point.c_str()) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", point);
  }
  return {};
}

Result<> release_mounts(const std::string& socket, const std::string& pod_dir) {
  const std::string directory = mount_points_of(pod_dir);
  if (!path_exists(directory)) return {};
  return in_runtime_namespace(socket, [&]() -> Result<> {
    const auto names = list_directory(directory);
    if (!names) return fail(names.error());
    for (const std::string& name : *names) {
      if (auto removed = remove_mount_point(directory + "/" + name); !removed) return removed;
    }
    return remove_mount_point(directory);
  });
}

}  // namespace minion::executor
