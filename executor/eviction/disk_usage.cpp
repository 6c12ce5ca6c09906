#include "executor/eviction/disk_usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::executor::eviction {
namespace {

constexpr std::int64_t kEntriesInFirstPass = 256;
// A path of the host's may be its whole disk, and only its growth is of interest.
constexpr std::int64_t kMostEntriesOfHostPath = 20'000;
constexpr int kMostDescriptorsOfPod = 4096;
constexpr std::size_t kMostProcessesOfPod = 512;

using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

Listing open_listing(int parent, const char* name, int flags = O_NOFOLLOW) {
  Fd directory(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
  Listing listing(directory ? ::fdopendir(directory.get()) : nullptr, ::closedir);
  if (listing) directory.release();
  return listing;
}

dev_t device_of(const struct statx& info) {
  return makedev(info.stx_dev_major, info.stx_dev_minor);
}

// Goes from one open directory to the next, follows no link and enters no other mount.
class TreeCounter {
 public:
  TreeCounter(Place& place, std::int64_t most_entries, TimePoint deadline)
      : place_(place), entries_left_(most_entries), deadline_(deadline) {}

  void count() {
    place_.bytes = place_.inodes = 0;
    place_.extent = Place::Extent::kWhole;
    struct statx info {};
    if (!examine(AT_FDCWD, place_.path.c_str(), 0, info)) return;
    place_.device = device_of(info);
    add(info);
    if (const Listing root = open_listing(AT_FDCWD, place_.path.c_str(), 0)) descend(root.get(), 0);
  }

 private:
  // A container may mount a network file system in its emptyDir, and the server may be dead.
  static bool examine(int directory, const char* name, int flags, struct statx& info) {
    return ::statx(directory, name, flags | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_BASIC_STATS,
                   &info) == 0;
  }

  void add(const struct statx& info) {
    // Each hard link counts for its share of the file, so that no inode has to be remembered.
    const auto names = S_ISDIR(info.stx_mode) ? 1 : std::max<nlink_t>(info.stx_nlink, 1);
    place_.bytes +=
        static_cast<std::int64_t>(info.stx_blocks) * 512 / static_cast<std::int64_t>(names);
    ++place_.inodes;
  }

  void descend(DIR* listing, std::size_t level) {
    while (const dirent* item = ::readdir(listing)) {
      const std::string_view name = item->d_name;
      const bool is_volumes =
          level == 0 && place_.kind == Place::Kind::kPodDir && name == "volumes";
      if (name == "." || name == ".." || is_volumes) continue;
      if (--entries_left_ < 0 || (entries_left_ % 256 == 0 && Clock::now() > deadline_)) {
        place_.extent = Place::Extent::kPart;
        return;
      }
      struct statx info {};
      if (!examine(::dirfd(listing), item->d_name, AT_SYMLINK_NOFOLLOW, info) ||
          device_of(info) != place_.device || (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
        continue;
      }
      add(info);
      if (!S_ISDIR(info.stx_mode)) continue;
      // Each level holds a descriptor and a buffer of 32 KiB.
      if (level == kMostLevelsMeasured) {
        place_.extent = Place::Extent::kTooDeep;
      } else if (const Listing child = open_listing(::dirfd(listing), item->d_name)) {
        descend(child.get(), level + 1);
      }
      if (place_.extent != Place::Extent::kWhole) return;
    }
  }

  Place& place_;
  std::int64_t entries_left_;
  TimePoint deadline_;
};

void add_written(PodDiskUsage& pod, pid_t process) {
  const std::string text = read_file(fmt::format("/proc/{}/io", process)).value_or("");
  for (const std::string& line : split(text, '\n')) {
    const std::int64_t count = parse_integer(line.substr(line.rfind(' ') + 1)).value_or(0);
    if (line.starts_with("wchar:")) pod.written += count;
    if (line.starts_with("write_bytes:")) pod.written_to_disk += count;
    if (line.starts_with("cancelled_write_bytes:")) pod.written_to_disk -= count;
  }
}

void add_open_files(PodDiskUsage& pod, pid_t process, dev_t layers, int& descriptors_left) {
  struct stat root {};
  const Listing listing = open_listing(AT_FDCWD, fmt::format("/proc/{}/fd", process).c_str());
  if (!listing || ::stat(fmt::format("/proc/{}/root", process).c_str(), &root) != 0) return;
  while (const dirent* item = ::readdir(listing.get())) {
    if (--descriptors_left < 0) return;
    // The link's own mode says how the file was opened. A network file system is not asked.
    struct stat link {};
    struct statx file {};
    if (::fstatat(::dirfd(listing.get()), item->d_name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        (link.st_mode & S_IWUSR) == 0 ||
        ::statx(::dirfd(listing.get()), item->d_name, AT_STATX_DONT_SYNC, STATX_BASIC_STATS,
                &file) != 0 ||
        !S_ISREG(file.stx_mode)) {
      continue;
    }
    const dev_t device = device_of(file);
    pod.open_files[{device, file.stx_ino}] = {device == root.st_dev ? layers : device,
                                              static_cast<std::int64_t>(file.stx_blocks) * 512,
                                              file.stx_nlink == 0};
  }
}

void look_at_processes(PodDiskUsage& pod, dev_t layers) {
  pod.processes.resize(std::min(pod.processes.size(), kMostProcessesOfPod));
  int descriptors_left = kMostDescriptorsOfPod;
  for (const pid_t process : pod.processes) {
    add_written(pod, process);
    add_open_files(pod, process, layers, descriptors_left);
  }
}

}  // namespace

DiskUsage measure_disk_usage(DiskUsage pods, dev_t layers, Duration allowed) {
  const TimePoint deadline = Clock::now() + allowed;
  std::vector<Place*> unfinished;
  for (auto& [uid, pod] : pods) {
    look_at_processes(pod, layers);
    for (Place& place : pod.places) {
      if (place.path.empty()) continue;
      TreeCounter(place, kEntriesInFirstPass, TimePoint::max()).count();
      if (place.extent == Place::Extent::kPart) unfinished.push_back(&place);
    }
  }
  // Each pass starts again and goes eight times as far, so no directory stays open between passes.
  for (std::int64_t entries = kEntriesInFirstPass * 8; !unfinished.empty(); entries *= 8) {
    std::vector<Place*> next;
    for (Place* place : unfinished) {
      if (Clock::now() > deadline) return pods;
      const bool is_hosts = place->kind == Place::Kind::kHostPath;
      if (is_hosts && entries > kMostEntriesOfHostPath) continue;
      Place again = *place;
      TreeCounter(again, unfinished.size() == 1 && !is_hosts ? INT64_MAX : entries, deadline)
          .count();
      if (again.extent != Place::Extent::kPart || again.inodes > place->inodes) *place = again;
      if (place->extent == Place::Extent::kPart) next.push_back(place);
    }
    unfinished = std::move(next);
  }
  return pods;
}

}  // namespace minion::executor::eviction
