#include "executor/runtime/logs/directory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr mode_t kLogFileMode = 0640;

// The system call that is given this fails with ENOENT for a bad name.
const char* checked(const std::string& name) {
  return is_file_name(name) ? name.c_str() : "";
}

// Leads to the very file that is open, whatever has become of its name.
std::string path_of_descriptor(const Fd& fd) {
  return fmt::format("/proc/self/fd/{}", fd.get());
}

}  // namespace

bool is_file_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

Result<std::string> read_at(int fd, off_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  const ssize_t count = length > 0 ? ::pread(fd, bytes.data(), length, offset) : 0;
  if (count < 0) return fail_errno("read failed");
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

Result<LogDirectory> LogDirectory::open(const std::string& path, std::optional<mode_t> make) {
  const std::string top = path.starts_with("/var/log/") ? "/var/log" : parent_path(path);
  auto fd = minion::open_file(top, O_PATH | O_DIRECTORY);
  if (!fd && make && make_directories(top)) fd = minion::open_file(top, O_PATH | O_DIRECTORY);
  if (!fd) return fail(fd.error());
  Result<LogDirectory> directory = LogDirectory(std::move(*fd), top);
  for (const std::string& name : split(std::string_view(path).substr(top.size()), '/')) {
    if (directory && !name.empty()) directory = directory->child(name, make);
  }
  return directory;
}

Result<LogDirectory> LogDirectory::child(const std::string& name,
                                         std::optional<mode_t> make) const {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  std::string path = fmt::format("{}/{}", path_, name);
  Fd fd(::openat(fd_.get(), checked(name), kFlags));
  if (!fd && errno == ENOENT && make) {
    if (::mkdirat(fd_.get(), checked(name), *make) != 0 && errno != EEXIST) {
      return fail_errno("cannot make the directory {}", path);
    }
    fd.reset(::openat(fd_.get(), checked(name), kFlags));
    if (fd) ::fchmod(fd.get(), *make);
  }
  if (!fd && errno == ENOTDIR) return fail("{} is not a directory, and no link is followed", path);
  if (!fd) return fail_errno("cannot open {}", path);
  return LogDirectory(std::move(fd), std::move(path));
}

bool LogDirectory::is_in_memory() const {
  struct statfs system {};
  return ::fstatfs(fd_.get(), &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

Result<std::vector<std::string>> LogDirectory::list() const {
  auto names = list_directory(path_of_descriptor(fd_));
  if (!names) return fail(names.error(), "listing {}", path_);
  return names;
}

// Merely to open a device may do harm, so it looks first. O_NONBLOCK is against a lease, with which
// another process could hold the call up.
Result<Fd> LogDirectory::open_file(const std::string& name, int flags) const {
  const Fd found(::openat(fd_.get(), checked(name), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (found && ::fstat(found.get(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) return fail("{}/{} is not a regular file", path_, name);
    Fd file(::open(path_of_descriptor(found).c_str(), flags | O_NONBLOCK | O_CLOEXEC));
    if (file) return file;
  }
  return fail_errno("cannot open {}/{}", path_, name);
}

Result<Fd> LogDirectory::create_file(const std::string& name) const {
  Fd file(::openat(fd_.get(), checked(name), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
                   kLogFileMode));
  if (!file) return fail_errno("cannot create {}/{}", path_, name);
  ::fchmod(file.get(), kLogFileMode);
  return file;
}

Result<> LogDirectory::make_link(const std::string& name, const std::string& target) const {
  if (::symlinkat(target.c_str(), fd_.get(), checked(name)) == 0) return {};
  return fail_errno("cannot make the link {}/{}", path_, name);
}

std::string LogDirectory::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target;
  const ssize_t length = ::readlinkat(fd_.get(), checked(name), target.data(), target.size());
  return length > 0 ? std::string(target.data(), static_cast<std::size_t>(length)) : "";
}

Result<> LogDirectory::rename(const std::string& from, const std::string& to) const {
  if (::renameat(fd_.get(), checked(from), fd_.get(), checked(to)) == 0) return {};
  return fail_errno("cannot rename {}/{}", path_, from);
}

Result<> LogDirectory::remove(const std::string& name) const {
  if (!is_file_name(name)) return fail("\"{}\" is not the name of a file", printable(name));
  const Result<> removed = remove_tree(fmt::format("{}/{}", path_of_descriptor(fd_), name));
  if (!removed) return fail(removed.error(), "removing {}/{}", path_, name);
  return {};
}

}  // namespace minion::executor
