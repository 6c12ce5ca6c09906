#include "executor/inputs/atomic_dir.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <set>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/strings.h"
#include "executor/inputs/volume_tree.h"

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
  for (const std::string& part : split(path, '/')) {
    if (!part.empty() && part != ".") return part;
  }
  return path;
}

// Named by its contents, so that telling whether anything changed needs no reading.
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

Result<> set_link(const std::string& directory, const std::string& name,
                  const std::string& target) {
  const std::string path = directory + "/" + name;
  const std::string temporary = directory + "/..link";
  if (link_target(path) == target) return {};
  ::unlink(temporary.c_str());
  if (::symlink(target.c_str(), temporary.c_str()) != 0 ||
      ::rename(temporary.c_str(), path.c_str()) != 0) {
    // A mount that came before its key has made a directory here, and may be using it.
    if (errno == EISDIR) return {};
    return fail_errno("cannot link {}", path);
  }
  return {};
}

Result<> write_generation(const std::string& root, const FileSet& files) {
  Result<> done = remove_tree(root).and_then([&] { return make_directories(root); });
  for (const auto& [name, file] : files) {
    const std::string path = root + "/" + name;
    if (done) done = make_directories(parent_path(path));
    if (done) done = replace_file(path, file.bytes, static_cast<mode_t>(file.mode) & 0777);
    if (done && file.owner &&
        ::chown(path.c_str(), static_cast<uid_t>(*file.owner), static_cast<gid_t>(-1)) != 0) {
      done = fail_errno("cannot give {} to the user {}", path, *file.owner);
    }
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
    // Docker makes mount points here for volumes that are mounted inside this one.
    const std::string path = directory + "/" + name;
    const bool ours = name.starts_with("..") || !link_target(path).empty();
    if (done && ours && name != "..data" && name != generation && !visible.contains(name)) {
      done = remove_tree(path);
    }
  }
  return done;
}

}  // namespace minion::executor
