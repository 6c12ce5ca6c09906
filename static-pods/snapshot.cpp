#include "static-pods/snapshot.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "common/base/files.h"
#include "static-pods/archive.h"
#include "static-pods/file_names.h"
#include "static-pods/limits.h"

namespace minion::static_pods {
namespace {

// The kernel grants a read lease only on a file that nobody has open for writing. Network file
// systems refuse leases for other reasons too, so only local ones are asked.
bool is_open_for_writing(const std::string& path) {
  constexpr std::uint32_t kZfsMagic = 0x2FC12FC1;
  const std::initializer_list<std::uint32_t> local = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,
                                                      BTRFS_SUPER_MAGIC,     TMPFS_MAGIC,
                                                      OVERLAYFS_SUPER_MAGIC, kZfsMagic};
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  struct statfs system {};
  if (!file || fstatfs(file->get(), &system) != 0 ||
      std::count(local.begin(), local.end(), static_cast<std::uint32_t>(system.f_type)) == 0) {
    return false;
  }
  // If a writer opens the file while we hold the lease, the kernel sends us a signal. The default,
  // SIGIO, would end the process, whereas SIGURG is ignored.
  return fcntl(file->get(), F_SETSIG, SIGURG) == 0 &&
         fcntl(file->get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

Result<struct stat> status_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) return status;
  return fail("{} is neither a file nor a directory", path);
}

// Gives the number of bytes that it added.
Bytes add_entry(const std::string& directory, const std::string& name, Snapshot& snapshot) {
  const std::string path = fmt::format("{}/{}", directory, name);
  const auto status = status_of(path);
  if (status && S_ISDIR(status->st_mode)) {
    snapshot.problems.push_back({.severity = Problem::Severity::kWarning,
                                 .file = name,
                                 .text = "ignored, as subdirectories are not read"});
    return {};
  }
  auto bytes = status.and_then([&](const struct stat&) {
    const bool is_read = !edited_file_of(name) && !is_readme(name);
    return is_read ? read_file(path, kMaxFileSize) : std::string();
  });
  if (!bytes) {
    snapshot.problems.push_back({.file = name, .text = bytes.error().message});
    return {};
  }
  if (is_open_for_writing(path)) snapshot.being_written.insert(name);
  return Bytes(std::ssize(snapshot.files[name] = std::move(*bytes)));
}

Result<Snapshot> snapshot_directory(const std::string& path) {
  auto names = list_directory(path);
  if (!names) return fail(names.error());
  std::erase_if(*names, is_hidden);
  if (names->size() > kMaxFiles) return fail("{} has more than {} files", path, kMaxFiles);
  Snapshot snapshot;
  Bytes size;
  for (const std::string& name : *names) {
    size += add_entry(path, name, snapshot);
    if (size > kMaxSourceSize) return fail("{} holds more than {}", path, kMaxSourceSize);
  }
  return snapshot;
}

Result<Snapshot> snapshot_file(const std::string& path) {
  auto bytes = read_file(path, kMaxSourceSize);
  if (!bytes) return fail(bytes.error());
  Snapshot snapshot{.single_file = !is_archive(*bytes)};
  if (snapshot.single_file) {
    snapshot.files.emplace(base_name(path), std::move(*bytes));
    if (is_open_for_writing(path)) snapshot.being_written.insert(base_name(path));
    return snapshot;
  }
  auto files = read_archive(*bytes);
  if (!files) return fail(files.error(), "{}", path);
  snapshot.files = std::move(*files);
  return snapshot;
}

}  // namespace

Result<Snapshot> take_snapshot(const std::string& path) {
  const auto status = status_of(path);
  if (!status) return fail(status.error());
  return S_ISDIR(status->st_mode) ? snapshot_directory(path) : snapshot_file(path);
}

}  // namespace minion::static_pods
