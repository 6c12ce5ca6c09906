#include "executor/volumes/volume_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <deque>
#include <functional>
#include <memory>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr int kMostLinks = 40;
// Each level holds a descriptor and, in a walk, a buffer of 32 KiB.
constexpr std::size_t kMostLevels = 128;

// A file, directory or link, as it was at the moment when its name was opened.
struct OpenEntry {
  Fd file;
  struct stat info {};

  std::string path() const { return fmt::format("/proc/self/fd/{}", file.get()); }
};

Result<OpenEntry> open_entry(int directory, const std::string& name, int flags = O_NOFOLLOW) {
  OpenEntry entry{Fd(::openat(directory, name.c_str(), O_PATH | O_CLOEXEC | flags))};
  if (!entry.file || ::fstat(entry.file.get(), &entry.info) != 0) {
    return fail_errno("cannot open {}", printable(name));
  }
  return entry;
}

Result<OpenEntry> open_or_make_entry(int directory, const std::string& name, mode_t mode) {
  const bool made = ::mkdirat(directory, name.c_str(), 0700) == 0;
  if (!made && errno != EEXIST) return fail_errno("cannot make {}", printable(name));
  auto entry = open_entry(directory, name);
  if (entry && made && S_ISDIR(entry->info.st_mode) && ::chmod(entry->path().c_str(), mode) != 0) {
    return fail_errno("cannot set the mode of {}", printable(name));
  }
  return entry;
}

std::string target_of_link(int directory, const char* name) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = ::readlinkat(directory, name, buffer.data(), buffer.size());
  return {buffer.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

using VisitEntry = std::function<Result<>(const OpenEntry&)>;

// Visits a directory after all that is in it, and enters no other file system.
Result<> walk_tree(const OpenEntry& entry, const VisitEntry& visit, std::size_t level = 0) {
  if (!S_ISDIR(entry.info.st_mode)) return visit(entry);
  if (level > kMostLevels) return fail("its directories nest more than {} deep", kMostLevels);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(entry.path().c_str()), ::closedir);
  if (!listing) return fail_errno("cannot list one of its directories");
  while (const dirent* item = ::readdir(listing.get())) {
    const std::string name = item->d_name;
    if (name == "." || name == "..") continue;
    const auto child = open_entry(entry.file.get(), name);
    if (!child && !child.error().is_errno(ENOENT)) return fail(child.error());
    if (!child || child->info.st_dev != entry.info.st_dev) continue;
    if (auto walked = walk_tree(*child, visit, level + 1); !walked) return walked;
  }
  return visit(entry);
}

}  // namespace

Result<Fd> open_sub_path(const std::string& volume, const std::string& sub_path) {
  auto root = open_entry(AT_FDCWD, volume, O_DIRECTORY);
  if (!root) return fail(root.error());
  const std::string real_root = target_of_link(AT_FDCWD, root->path().c_str());
  const std::string prefix = real_root.ends_with('/') ? real_root : real_root + "/";
  const mode_t mode = root->info.st_mode & ALLPERMS;

  // ".." goes back along this trail, and never to wherever a directory has been moved.
  std::vector<Fd> trail;
  trail.push_back(std::move(root->file));
  std::deque<std::string> ahead;
  const auto go_first = [&ahead](std::string_view path) {
    const std::vector<std::string> names = split(path, '/');
    ahead.insert(ahead.begin(), names.begin(), names.end());
  };
  go_first(sub_path);
  for (int links = 0; !ahead.empty();) {
    const std::string name = std::move(ahead.front());
    ahead.pop_front();
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      trail.pop_back();
      if (trail.empty()) return fail("it leads out of the volume");
      continue;
    }
    auto entry = open_or_make_entry(trail.back().get(), name, mode);
    if (!entry) return fail(entry.error());
    if (!S_ISLNK(entry->info.st_mode)) {
      trail.push_back(std::move(entry->file));
      if (trail.size() > kMostLevels) return fail("it is more than {} deep", kMostLevels);
      continue;
    }
    if (++links > kMostLinks) return fail("it has more than {} links", kMostLinks);
    std::string target = target_of_link(entry->file.get(), "") + "/";
    if (target.starts_with('/')) {
      if (!target.starts_with(prefix)) return fail("it leads out of the volume");
      target.erase(0, prefix.size());
      trail.resize(1);
    }
    go_first(target);
  }
  return std::move(trail.back());
}

Result<> give_to_group(const std::string& volume, std::int64_t group, mode_t bits,
                       bool trust_root) {
  const auto root = open_entry(AT_FDCWD, volume, O_DIRECTORY);
  if (!root) return fail(root.error());
  const auto wanted_mode = [bits](const OpenEntry& entry) -> mode_t {
    return entry.info.st_mode | bits | (S_ISDIR(entry.info.st_mode) ? S_ISGID | 0110 : 0);
  };
  const auto is_right = [&](const OpenEntry& entry) {
    return entry.info.st_gid == group && entry.info.st_mode == wanted_mode(entry);
  };
  if (trust_root && is_right(*root)) return {};
  Result<> changed;
  const Result<> walked = walk_tree(*root, [&](const OpenEntry& entry) -> Result<> {
    if (S_ISLNK(entry.info.st_mode) || is_right(entry)) return {};
    const std::string path = entry.path();
    if ((::chown(path.c_str(), static_cast<uid_t>(-1), static_cast<gid_t>(group)) != 0 ||
         ::chmod(path.c_str(), wanted_mode(entry) & ALLPERMS) != 0) &&
        changed) {
      changed = fail_errno("cannot give the files of {} to the fsGroup {}", volume, group);
    }
    return {};
  });
  if (!walked && !walked.error().is_errno(EACCES)) return fail(walked.error());
  if (walked && changed) return {};
  return fail(Error{(changed ? walked : changed).error().message, code_of(GroupError::kRefused)});
}

}  // namespace minion::executor
