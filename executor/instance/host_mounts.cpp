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
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "common/base/paths.h"

namespace minion::executor {
namespace {

constexpr std::string_view kStagingName = ".workbench";
constexpr std::string_view kTreeHolderSuffix = ".tree";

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
Result<> enter_namespace(const Fd& space) {
  if (::unshare(CLONE_FS) != 0 || ::setns(space.get(), CLONE_NEWNS) != 0) {
    return fail_errno("it takes CAP_SYS_ADMIN and CAP_SYS_CHROOT");
  }
  return {};
}

// Those whose mount points pass the test, in the order in which they were made.
Result<std::vector<MountEntry>> list_mounts(const std::function<bool(std::string_view)>& wanted) {
  // A busy host's list takes megabytes, and many pods' threads may want it at once.
  static std::mutex reading;
  const std::lock_guard lock(reading);
  return read_file("/proc/thread-self/mountinfo").map(parse_mountinfo).map([&](auto mounts) {
    std::erase_if(mounts, [&](const MountEntry& each) { return !wanted(each.mount_point); });
    return mounts;
  });
}

bool change_propagation(const std::string& point, unsigned long kind) {
  return ::mount(nullptr, point.c_str(), nullptr, kind, nullptr) == 0;
}

Result<> make_mount_point(const std::string& point, const Fd& source) {
  struct stat info {};
  if (::fstat(source.get(), &info) != 0)
    return fail_errno("cannot examine the source of {}", point);
  if (S_ISDIR(info.st_mode)) return make_directories(point);
  return make_directories(parent_path(point)).and_then([&] { return replace_file(point, ""); });
}

// A new bind mount is a peer of its source, as is each copy of it that propagates, so unmounting
// what appears beneath one would unmount the same on the host. On a private holder it has no
// copies, and can become a slave, which only follows. The holder is unbindable too, so no recursive
// bind of a directory above it takes it along. Gives the path of the new mount.
Result<std::string> bind_in_holder(const std::string& holder, const Fd& source,
                                   unsigned long flags) {
  if (auto made = remove_mount_point(holder).and_then([&] { return make_directories(holder); });
      !made) {
    return fail(made.error());
  }
  if (::mount("tmpfs", holder.c_str(), "tmpfs", 0, "mode=700") != 0 ||
      !change_propagation(holder, MS_UNBINDABLE)) {
    return fail_errno("cannot mount {}", holder);
  }
  std::string point = holder + "/source";
  if (auto made = make_mount_point(point, source); !made) return fail(made.error());
  const std::string path = fmt::format("/proc/self/fd/{}", source.get());
  if (::mount(path.c_str(), point.c_str(), nullptr, MS_BIND | flags, nullptr) != 0 ||
      !change_propagation(point, MS_SLAVE | MS_REC)) {
    return fail_errno("cannot mount {}", point);
  }
  return point;
}

Result<> move_mount_to(const std::string& point, const std::string& from) {
  if (::mount(from.c_str(), point.c_str(), nullptr, MS_MOVE, nullptr) == 0) return {};
  return fail_errno("cannot mount {}", point);
}

}  // namespace

Result<Fd> open_runtime_namespace(const std::string& socket) {
  return find_listener(socket).and_then(
      [](pid_t runtime) { return open_file(fmt::format("/proc/{}/ns/mnt", runtime), O_RDONLY); });
}

Result<> in_runtime_namespace(const std::string& socket, const std::function<Result<>()>& work) {
  Result<> outcome;
  try {
    std::thread([&] {
      const Result<> entered = open_runtime_namespace(socket).and_then(enter_namespace);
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

Result<> mount_open_file(const Fd& source, const std::string& point) {
  const std::string staging = fmt::format("{}/{}", parent_path(point), kStagingName);
  const Result<> bound =
      remove_mount_point(point)
          .and_then([&] { return make_mount_point(point, source); })
          .and_then([&] { return bind_in_holder(staging, source, 0); })
          .and_then([&](const std::string& draft) { return move_mount_to(point, draft); });
  const Result<> cleared = remove_mount_point(staging);
  return bound ? cleared : bound;
}

Result<std::string> mount_read_only_tree(const Fd& source, const std::string& stem) {
  auto point = bind_in_holder(stem + std::string(kTreeHolderSuffix), source, MS_REC);
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY};
  if (point &&
      ::mount_setattr(AT_FDCWD, point->c_str(), AT_RECURSIVE, &change, sizeof(change)) != 0) {
    return fail_errno("cannot make {} read-only", *point);
  }
  return point;
}

Result<> unmount_read_only_tree(const std::string& stem) {
  return remove_mount_point(stem + std::string(kTreeHolderSuffix));
}

// The call came with Linux 5.12. It checks the caller's rights first, and then finds nothing to
// change.
bool can_mount_recursively_read_only() {
  mount_attr no_change{};
  return ::mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &no_change, sizeof(no_change)) == 0;
}

Result<std::optional<MountEntry>> find_mount(const std::string& point) {
  const auto mounts = list_mounts([&](std::string_view each) { return each == point; });
  if (!mounts) return fail(mounts.error());
  return mounts->empty() ? std::nullopt : std::optional(mounts->back());
}

Result<> make_shared_mount(const std::string& directory) {
  const auto mounts =
      list_mounts([&](std::string_view each) { return is_within(directory, each); });
  if (!mounts) return fail(mounts.error());
  const MountEntry* holder = nullptr;
  for (const MountEntry& each : *mounts) {
    if (holder == nullptr || is_within(each.mount_point, holder->mount_point)) holder = &each;
  }
  if (holder != nullptr && holder->is_shared) return {};
  // Only a mount can be shared, and the one that holds the directory is not ours to change.
  const bool is_mount = holder != nullptr && holder->mount_point == directory;
  const char* path = directory.c_str();
  if ((!is_mount && ::mount(path, path, nullptr, MS_BIND | MS_REC, nullptr) != 0) ||
      !change_propagation(directory, MS_SHARED | MS_REC)) {
    return fail_errno("cannot make {} a shared mount", directory);
  }
  return {};
}

Result<> remove_mount_point(const std::string& point) {
  if (base_name(point) == kStagingName || point.ends_with(kTreeHolderSuffix))
    change_propagation(point, MS_PRIVATE | MS_REC);
  while (::umount2(point.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) continue;
  if (std::remove(point.c_str()) != 0 && errno != ENOENT) {
    return fail_errno("cannot remove {}", point);
  }
  return {};
}

// A container's mount may be a peer of one of the host's, so what is unmounted beneath it must not
// propagate. The copies that a bind mount of a directory above it has are therefore unmounted here
// as well. Their paths end as its own does.
Result<> unmount_beneath(const std::string& pod_dir) {
  const Result<std::string> top = real_path(pod_dir);
  if (!top) return top.error().is_errno(ENOENT) ? Result<>() : fail(top.error());
  const std::string pod = "/" + base_name(*top) + "/";
  const auto mounts =
      list_mounts([&](std::string_view each) { return each.find(pod) != std::string_view::npos; });
  if (!mounts) return fail(mounts.error());
  const auto ending_of = [&](const MountEntry& each) {
    return each.mount_point.substr(each.mount_point.find(pod));
  };
  std::set<std::string> endings;
  for (const MountEntry& each : *mounts) {
    const bool is_ours = parent_path(each.mount_point) == mount_points_of(*top);
    if (is_within(each.mount_point, *top) && !is_ours) endings.insert(ending_of(each));
  }
  for (const MountEntry& each : *mounts) {
    if (endings.contains(ending_of(each)) &&
        change_propagation(each.mount_point, MS_PRIVATE | MS_REC)) {
      ::umount2(each.mount_point.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
    }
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
