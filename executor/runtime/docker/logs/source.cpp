#include "executor/runtime/docker/logs/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "executor/runtime/logs/directory.h"

namespace minion::executor::docker {
namespace {

constexpr std::size_t kSourceChunk = kLongestDockerEntry + (64 << 10);
constexpr std::uint64_t kFingerprinted = 512;
// While Docker rotates, one name at a time is free.
constexpr int kFreeNamesAtEnd = 3;

// FNV-1a. It is stored, so it must be the same in every build.
std::uint64_t fingerprint_of(std::string_view first_bytes, std::uint64_t offset) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : first_bytes.substr(0, std::min(offset, kFingerprinted))) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return hash;
}

struct SourceFile {
  Fd fd;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::string first_bytes;

  bool holds(const SourceCursor& cursor) const {
    return cursor.offset > 0 && inode == cursor.inode &&
           fingerprint_of(first_bytes, cursor.offset) == cursor.fingerprint;
  }
};

Result<SourceFile> open_source_file(const std::string& path) {
  auto fd = open_file(path, O_RDONLY);
  if (!fd) return fail(fd.error());
  struct stat status {};
  if (::fstat(fd->get(), &status) != 0) return fail_errno("cannot examine {}", path);
  auto first_bytes = read_at(fd->get(), 0, kFingerprinted);
  if (!first_bytes) return fail(first_bytes.error(), "{}", path);
  return SourceFile{std::move(*fd), status.st_ino, static_cast<std::uint64_t>(status.st_size),
                    std::move(*first_bytes)};
}

// The files from the newest back to the cursor's, or all if that is gone. A rotation moves each
// file to the next number, so going through the numbers may meet one twice, and misses none.
Result<std::vector<SourceFile>> open_back_to(const std::string& path, const SourceCursor& cursor) {
  std::vector<SourceFile> files;
  for (int number = 0, free_names = 0; free_names < kFreeNamesAtEnd; ++number) {
    auto file = open_source_file(number == 0 ? path : fmt::format("{}.{}", path, number));
    if (!file && !file.error().is_errno(ENOENT)) return fail(file.error());
    free_names = file ? 0 : free_names + 1;
    if (!file || std::ranges::count(files, file->inode, &SourceFile::inode) > 0) continue;
    files.push_back(std::move(*file));
    if (files.back().holds(cursor)) break;
  }
  return files;
}

}  // namespace

SourceCursor SourceChunk::cursor_after(std::size_t consumed) const {
  return {inode, fingerprint_of(first_bytes, offset + consumed), offset + consumed};
}

Result<std::optional<LogSource>> LogSource::find(const std::string& container_dir,
                                                 bool has_exited) {
  const auto names = list_directory(container_dir);
  if (!names) return fail(names.error());
  const std::string json_name = base_name(container_dir) + "-json.log";
  for (const std::string& name : *names) {
    if (name == kLocalLogsName) {
      return LogSource(LogDriver::kLocal, fmt::format("{}/{}/container.log", container_dir, name),
                       has_exited);
    }
    if (name.starts_with(json_name)) {
      return LogSource(LogDriver::kJsonFile, fmt::format("{}/{}", container_dir, json_name),
                       has_exited);
    }
  }
  return std::nullopt;
}

// Docker closes a file before it makes the next. So one that was opened after a newer is complete.
Result<SourceChunk> LogSource::read_after(const SourceCursor& cursor) const {
  auto files = open_back_to(path_, cursor);
  if (!files) return fail(files.error());
  if (files->empty()) return SourceChunk{.is_latest = true};
  const bool found = files->back().holds(cursor);
  std::uint64_t offset = found ? cursor.offset : 0;
  for (; files->size() > 1 && offset >= files->back().size; offset = 0) files->pop_back();

  SourceFile& file = files->back();
  const std::uint64_t left = file.size - std::min(offset, file.size);
  auto bytes = read_at(file.fd.get(), static_cast<off_t>(offset),
                       std::min<std::uint64_t>(left, kSourceChunk));
  if (!bytes) return fail(bytes.error(), "{}", path_);
  const bool is_rest = left <= kSourceChunk;
  return SourceChunk{.bytes = std::move(*bytes),
                     .ends_file = is_rest && (has_exited_ || files->size() > 1),
                     .is_latest = is_rest && files->size() == 1,
                     .follows_gap = !found && cursor.offset > 0,
                     .inode = file.inode,
                     .offset = offset,
                     .first_bytes = std::move(file.first_bytes)};
}

}  // namespace minion::executor::docker
