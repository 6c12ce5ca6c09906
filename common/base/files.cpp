#include "common/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>

namespace minion {
namespace {

Result<std::vector<std::string>> list_open_directory(int directory, const std::string& path) {
  Fd copy(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(copy.get()), closedir);
  if (!stream) return fail_errno("cannot list {}", path);
  copy.release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

// Works through descriptors, so that whoever owns the tree cannot swap a link in under us, and in
// bounded memory, however wide or deep they have made it.
class TreeRemover {
 public:
  Result<> remove(int parent, const std::string& name, const std::string& path, int depth) {
    constexpr int kDeepest = 64;
    if (unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT) return {};
    if (errno != EISDIR) return fail_errno("cannot remove {}", path);
    // Every kernel says EBUSY for a mount point, and asks nothing of the file system on it.
    if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return {};
    if (errno == EBUSY) return fail("cannot remove {}: it is a mount point", path);
    if (errno != ENOTEMPTY && errno != EEXIST) return fail_errno("cannot remove {}", path);
    if (depth > kDeepest) return lift_to_top(parent, name, path);

    const Fd directory(
        openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!directory) return fail_errno("cannot remove {}", path);
    if (depth == 0) top_ = directory.get();
    // Some file systems skip names when others are removed during the listing.
    for (bool again = true; again;) {
      const auto found_any = remove_children(directory.get(), path, depth + 1);
      if (!found_any) return fail(found_any.error());
      if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return {};
      again = errno == ENOTEMPTY && *found_any && lseek(directory.get(), 0, SEEK_SET) == 0;
    }
    return fail_errno("cannot remove {}", path);
  }

 private:
  Result<bool> remove_children(int directory, const std::string& path, int depth) {
    alignas(dirent64) std::array<char, 2048> buffer;
    for (bool found_any = false;;) {
      const ssize_t length = getdents64(directory, buffer.data(), buffer.size());
      if (length < 0) return fail_errno("cannot list {}", path);
      if (length == 0) return found_any;
      for (const char* next = buffer.data(); next < buffer.data() + length;) {
        const auto* entry = reinterpret_cast<const dirent64*>(next);
        next += entry->d_reclen;
        const std::string name = entry->d_name;
        if (name == "." || name == "..") continue;
        found_any = true;
        const auto removed = remove(directory, name, path + "/" + name, depth);
        if (!removed) return fail(removed.error());
      }
    }
  }

  // Moves a directory that is nested too deeply up to the top, where a later pass removes it.
  Result<> lift_to_top(int parent, const std::string& name, const std::string& path) const {
    struct stat status {};
    if (fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        renameat(parent, name.c_str(), top_, fmt::format(".deep-{}", status.st_ino).c_str()) != 0) {
      return fail_errno("cannot remove {}", path);
    }
    return {};
  }

  int top_ = -1;
};

std::string_view without_trailing_slashes(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return path;
}

}  // namespace

void Fd::reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return fail_errno("cannot open {}", path);
  return file;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return fail_errno("write failed");
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

Result<std::string> read_file(const std::string& path, Bytes limit) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file.error());
  std::string content;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t count = read(file->get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_errno("cannot read {}", path);
    if (count == 0) return content;
    content.append(buffer.data(), static_cast<std::size_t>(count));
    if (std::ssize(content) > limit.count) return fail("{} is larger than {}", path, limit);
  }
}

Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = fmt::format("{}/.{}.new", parent_path(path), base_name(path));
  const auto file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
  if (!file) return fail(file.error());
  Result<> outcome = write_all(file->get(), bytes);
  if (outcome && fchmod(file->get(), mode) != 0) outcome = fail_errno("chmod failed");
  if (outcome && rename(draft.c_str(), path.c_str()) != 0) outcome = fail_errno("rename failed");
  if (outcome) return {};
  unlink(draft.c_str());
  return fail(outcome.error(), "cannot write {}", path);
}

Result<> make_directories(const std::string& path, mode_t mode) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return {};
  if (const std::string parent = parent_path(path); parent != path) {
    if (auto made = make_directories(parent); !made) return made;
  }
  if (mkdir(path.c_str(), mode) == 0 && chmod(path.c_str(), mode) == 0) return {};
  if (errno == EEXIST && stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return {};
  return fail_errno("cannot make the directory {}", path);
}

Result<std::vector<std::string>> list_directory(const std::string& path) {
  const auto directory = open_file(path, O_RDONLY | O_DIRECTORY);
  if (!directory) return fail(directory.error());
  return list_open_directory(directory->get(), path);
}

Result<> remove_tree(const std::string& path) {
  return TreeRemover().remove(AT_FDCWD, path, path, 0);
}

Result<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(path.c_str(), resolved.data()) == nullptr)
    return fail_errno("cannot resolve {}", path);
  return resolved.data();
}

bool path_exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::string parent_path(std::string_view path) {
  path = without_trailing_slashes(path);
  const auto slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string base_name(std::string_view path) {
  path = without_trailing_slashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string absolute_path(const std::string& path, const std::string& base) {
  if (path.starts_with('/')) return path;
  if (!base.empty()) return absolute_path(base) + "/" + path;
  std::array<char, PATH_MAX> directory{};
  if (getcwd(directory.data(), directory.size()) == nullptr) return path;
  return path == "." ? directory.data() : fmt::format("{}/{}", directory.data(), path);
}

}  // namespace minion
