#include "static-pods/source.h"

#include <fcntl.h>

#include <cstdio>

#include "common/base/files.h"
#include "static-pods/archive.h"
#include "static-pods/file_names.h"
#include "static-pods/snapshot.h"

namespace minion::static_pods {
namespace {

constexpr mode_t kUnpackedFolderMode = 0750;
constexpr mode_t kUnpackedFileMode = 0660;

Result<> write_unpacked(const std::string& directory, const std::string& name,
                        std::string_view bytes) {
  const auto confined = confine_name(name);
  if (!confined) return fail(confined.error());
  const std::string path = fmt::format("{}/{}", directory, *confined);
  if (auto made = make_directories(parent_path(path), kUnpackedFolderMode); !made) return made;
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, kUnpackedFileMode);
  if (!file) return fail(file.error());
  if (auto written = write_all(file->get(), bytes); !written) {
    return fail(written.error(), "{}", path);
  }
  return {};
}

// The draft is new, so it has no link that a name could lead through.
Result<> write_draft(const Files& files, const std::string& draft) {
  auto outcome = remove_tree(draft);
  if (outcome) outcome = make_directories(draft, kUnpackedFolderMode);
  for (const auto& [name, bytes] : files) {
    if (outcome) outcome = write_unpacked(draft, name, bytes);
  }
  return outcome;
}

}  // namespace

Result<ManifestSet> read_source(const std::string& path) {
  auto snapshot = take_snapshot(path);
  if (!snapshot) return fail(snapshot.error());
  ManifestSet reading = read_manifests(std::move(snapshot->files));
  reading.problems.insert(reading.problems.end(), snapshot->problems.begin(),
                          snapshot->problems.end());
  return reading;
}

Result<ManifestSet> read_content(const std::string& name, std::string bytes) {
  if (!is_archive(bytes)) return read_manifests({{name, std::move(bytes)}});
  auto files = read_archive(bytes);
  if (!files) return fail(files.error(), "{}", name);
  return read_manifests(std::move(*files));
}

Result<ManifestSet> read_payload(std::string_view bytes) {
  if (bytes.empty()) return ManifestSet();
  auto files = read_archive(bytes);
  if (!files) return fail(files.error(), "cannot read the static pods in ExecutorInfo.data");
  return read_manifests(std::move(*files));
}

Result<> unpack(const Files& files, const std::string& directory) {
  const std::string target = fmt::format("{}/{}", parent_path(directory), base_name(directory));
  const std::string draft = fmt::format("{}/.{}.new", parent_path(directory), base_name(directory));
  auto outcome = write_draft(files, draft);
  if (outcome) outcome = remove_tree(target);
  if (outcome && std::rename(draft.c_str(), target.c_str()) != 0) {
    outcome = fail_errno("cannot rename {}", draft);
  }
  if (outcome) return {};
  // The first error is the one to tell, and the next attempt begins by removing the draft.
  static_cast<void>(remove_tree(draft));
  return fail(outcome.error(), "cannot unpack the static pods to {}", directory);
}

}  // namespace minion::static_pods
