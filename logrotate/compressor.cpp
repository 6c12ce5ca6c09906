#include "logrotate/compressor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

namespace minion::logrotate {

Compressor::Compressor(const std::string& log_path)
    : backups_(log_path),
      draft_path_(fmt::format("{}/.{}.gz.new", parent_path(log_path), base_name(log_path))) {}

Compressor::~Compressor() {
  abandon();
}

Result<bool> Compressor::step() {
  Result<bool> worked = draft_ ? copy_piece().map([] { return true; }) : begin_next();
  if (!worked) abandon();
  return worked;
}

Result<bool> Compressor::begin_next() {
  const auto stamps = backups_.list();
  if (!stamps) return fail(stamps.error());
  for (const BackupTime stamp : *stamps) {
    if (stamp <= current_) continue;
    current_ = stamp;
    struct stat status {};
    const std::string path = backups_.plain_path(stamp);
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;

    auto original = open_file(path, O_RDONLY);
    if (!original) return fail(original.error());
    original_ = std::move(*original);
    unlink(draft_path_.c_str());
    auto file = open_file(draft_path_, O_WRONLY | O_CREAT | O_EXCL, status.st_mode & DEFFILEMODE);
    if (!file) return fail(file.error());
    auto draft = GzipFile::adopt(std::move(*file), GzipFile::Mode::kWrite, draft_path_);
    if (!draft) return fail(draft.error());
    draft_ = std::move(*draft);
    return true;
  }
  return false;
}

Result<> Compressor::copy_piece() {
  std::array<char, 64 << 10> buffer;
  const ssize_t count = read(original_.get(), buffer.data(), buffer.size());
  if (count < 0) return fail_errno("cannot read {}", backups_.plain_path(current_));
  if (count == 0) return replace_original();
  return draft_->write({buffer.data(), static_cast<std::size_t>(count)});
}

// If the process is killed half-way both files exist, and the next one begins this backup again.
Result<> Compressor::replace_original() {
  if (auto closed = draft_->close(); !closed) return closed;
  const std::string path = backups_.plain_path(current_);
  struct stat plain {};
  struct stat compressed {};
  // The original may have been pruned meanwhile, and must not come back.
  const bool worthwhile = stat(path.c_str(), &plain) == 0 &&
                          stat(draft_path_.c_str(), &compressed) == 0 &&
                          compressed.st_size < plain.st_size;
  if (worthwhile) {
    if (std::rename(draft_path_.c_str(), backups_.compressed_path(current_).c_str()) != 0) {
      return fail_errno("cannot rename {}", draft_path_);
    }
    if (unlink(path.c_str()) != 0 && errno != ENOENT) return fail_errno("cannot remove {}", path);
  }
  abandon();
  return {};
}

void Compressor::abandon() {
  draft_.reset();
  if (original_) unlink(draft_path_.c_str());
  original_.reset();
}

}  // namespace minion::logrotate
