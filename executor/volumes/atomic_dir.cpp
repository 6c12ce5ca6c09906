#include "executor/volumes/atomic_dir.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <set>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/strings.h"
#include "executor/volumes/volume_tree.h"

namespace minion::executor {
namespace {

Result<> check_relative_path(const std::string& path) {
  const std::vector<std::string> parts = split(path, '/');
  const bool escapes = std::find(parts.begin(), parts.end(), "..") != parts.end();
  if (path.empty() || path.starts_with('/') || path.starts_with("..") || escapes ||
      path.find('\0') != std::string::npos) {
    return fail("\"{}\" is not a path within the volume", printable(path));
  }
  return {};
}

std::string first_component(const std::string& path) {
  return path.substr(0, path.find('/'));
}

// A generation is named by a hash of its contents, so no file is read to tell whether anything
// changed.
std::string generation_of(const FileSet& files) {
  std::string summary;
  for (const auto& [path, file] : files) {
    summary += fmt::format("{} {} {}\n", sha256_hex(path), file.mode, sha256_hex(file.bytes));
  }
  return ".." + sha256_hex(summary).substr(0, 20);
}

std::string link_target(const std::string& path) {
  std::array<char, 512> buffer{};
  const ssize_t length = ::readlink(path.c_str(), buffer.data(), buffer.size());
  return {buffer.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

mode_t type_of(const std::string& path) {
  struct stat info {};
  return ::lstat(path.c_str(), &info) == 0 ? info.st_mode & S_IFMT : 0;
}

// Everything else with a visible name is a link. A mount point is never replaced, since that would
// take away what a container has mounted there. So it hides a key of the same name.
bool is_mount_point(const std::string& path) {
  const mode_t type = type_of(path);
  return type == S_IFDIR || type == S_IFREG;
}

// It writes in place, since the name of a temporary file could be another key's, or be too long.
Result<> write_in_place(const std::string& path, const FileContents& contents) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
  if (!file) return fail(file.error());
  if (contents.owner &&
      ::fchown(file->get(), static_cast<uid_t>(*contents.owner), static_cast<gid_t>(-1)) != 0) {
    return fail_errno("cannot give {} to the user {}", path, *contents.owner);
  }
  if (::fchmod(file->get(), static_cast<mode_t>(contents.mode) & 0777) != 0) {
    return fail_errno("cannot set the mode of {}", path);
  }
  const Result<> written = write_all(file->get(), contents.bytes);
  return written ? written : fail(written.error(), "cannot write {}", path);
}

// A file that is a mount point for one container is still the key for the pod's others.
Result<> copy_key_to_mount_point(const std::string& directory, const std::string& name,
                                 const std::string& generation) {
  const std::string key = fmt::format("{}/{}/{}", directory, generation, name);
  FileContents contents;
  if (struct stat info{}; ::stat(key.c_str(), &info) == 0 && S_ISREG(info.st_mode)) {
    auto bytes = read_file(key);
    if (!bytes) return fail(bytes.error());
    contents = {std::move(*bytes), static_cast<int>(info.st_mode), info.st_uid};
  }
  return write_in_place(directory + "/" + name, contents);
}

Result<> copy_keys_to_mount_points(const std::string& directory, const std::string& generation) {
  const auto names = list_directory(directory);
  if (!names) return fail(names.error());
  Result<> done;
  for (const std::string& name : *names) {
    if (done && type_of(directory + "/" + name) == S_IFREG) {
      done = copy_key_to_mount_point(directory, name, generation);
    }
  }
  return done;
}

Result<> set_link(const std::string& directory, const std::string& name,
                  const std::string& target) {
  const std::string path = directory + "/" + name;
  const std::string temporary = directory + "/..link";
  if (link_target(path) == target || is_mount_point(path)) return {};
  ::unlink(temporary.c_str());
  if (::symlink(target.c_str(), temporary.c_str()) != 0 ||
      ::rename(temporary.c_str(), path.c_str()) != 0) {
    return fail_errno("cannot link {}", path);
  }
  return {};
}

Result<> write_generation(const std::string& root, const FileSet& files) {
  Result<> done = remove_tree(root).and_then([&] { return make_directories(root); });
  for (const auto& [name, file] : files) {
    const std::string path = root + "/" + name;
    if (done) done = make_directories(parent_path(path));
    if (done) done = write_in_place(path, file);
  }
  return done;
}

}  // namespace

Result<> write_atomic_dir(const std::string& directory, const FileSet& files,
                          std::optional<std::int64_t> group) {
  std::set<std::string> visible;
  for (const auto& entry : files) {
    if (auto checked = check_relative_path(entry.first); !checked) return checked;
    visible.insert(first_component(entry.first));
  }
  const std::string generation = generation_of(files);
  Result<> done = make_directories(directory);
  if (done && link_target(directory + "/..data") != generation) {
    done = write_generation(directory + "/" + generation, files);
    if (done) done = copy_keys_to_mount_points(directory, generation);
    if (done && group) done = give_to_group(directory, *group, 0440);
    if (done) done = set_link(directory, "..data", generation);
  }
  for (const std::string& name : visible) {
    if (done) done = set_link(directory, name, "..data/" + name);
  }
  if (!done) return done;

  const auto names = list_directory(directory);
  if (!names) return fail(names.error());
  for (const std::string& name : *names) {
    const std::string path = directory + "/" + name;
    const bool ours = name.starts_with("..") || !is_mount_point(path);
    if (done && ours && name != "..data" && name != generation && !visible.contains(name)) {
      done = remove_tree(path);
    }
  }
  return done;
}

Result<> make_mount_point_in_atomic_dir(const std::string& directory, const std::string& path,
                                        bool for_directory) {
  if (auto checked = check_relative_path(path); !checked) return checked;
  const std::string name = first_component(path);
  // A mount that was made through the link would vanish when that generation is removed.
  const std::string visible = directory + "/" + name;
  if (type_of(visible) == S_IFLNK && ::unlink(visible.c_str()) != 0) {
    return fail_errno("cannot remove {}", visible);
  }
  const std::string point = directory + "/" + path;
  if (for_directory) return make_directories(point);
  if (is_mount_point(point)) return {};
  if (path == name) return copy_key_to_mount_point(directory, name, "..data");
  return make_directories(parent_path(point)).and_then([&] { return write_in_place(point, {}); });
}

}  // namespace minion::executor
