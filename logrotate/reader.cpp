#include "logrotate/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace minion::logrotate {
namespace {

// Gives no descriptor for a file that is missing.
Result<Fd> open_if_present(const std::string& path) {
  auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file && file.error().is_errno(ENOENT)) return Fd();
  return file;
}

bool is_named(const Fd& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

bool Reader::found() const {
  const auto stamps = backups_.list();
  return path_exists(path_) || !stamps || !stamps->empty();
}

Result<std::size_t> Reader::read(std::span<char> buffer) {
  for (;;) {
    if (auto opened = open_next(); !opened) return fail(opened.error());
    if (!is_open()) return 0;

    auto count = read_open_file(buffer);
    if (count && *count > 0) return count;
    if (count && source_ == Source::kLive) {
      if (live_file_is_current()) return 0;
      continue;
    }
    if (auto closed = close_file(); !closed) return fail(closed.error());
    if (!count) return count;
  }
}

Result<> Reader::open_next() {
  while (!is_open()) {
    if (!unread_.empty()) {
      last_read_ = unread_.front();
      unread_.pop_front();
      if (auto opened = open_backup(last_read_); !opened) return opened;
      continue;
    }
    // The live file is opened before the backups are listed. If there is then no unread backup, no
    // rotation has come in between, so nothing is skipped.
    auto live = open_if_present(path_);
    if (auto listed = list_unread(); !listed) return listed;
    if (!unread_.empty()) continue;
    if (!live) return fail(live.error());
    plain_ = std::move(*live);
    source_ = Source::kLive;
    break;
  }
  return {};
}

Result<> Reader::open_backup(BackupTime stamp) {
  source_ = Source::kBackup;
  auto plain = open_if_present(backups_.plain_path(stamp));
  if (!plain) return fail(plain.error());
  plain_ = std::move(*plain);
  if (plain_) return {};

  const std::string path = backups_.compressed_path(stamp);
  auto file = open_if_present(path);
  if (!file) return fail(file.error());
  if (!*file) return {};
  return GzipFile::adopt(std::move(*file), GzipFile::Mode::kRead, path).map([&](GzipFile&& gzip) {
    compressed_ = std::move(gzip);
  });
}

Result<> Reader::list_unread() {
  const auto stamps = backups_.list();
  if (!stamps) return fail(stamps.error());
  unread_.assign(std::upper_bound(stamps->begin(), stamps->end(), last_read_), stamps->end());
  return {};
}

Result<std::size_t> Reader::read_open_file(std::span<char> buffer) {
  if (compressed_) return compressed_->read(buffer);
  const ssize_t count = ::read(plain_.get(), buffer.data(), buffer.size());
  if (count >= 0) return static_cast<std::size_t>(count);
  return fail_errno("cannot read {}",
                    source_ == Source::kBackup ? backups_.plain_path(last_read_) : path_);
}

// Gives false if the open file has been rotated or truncated. The reader then reads it once more:
// the end of a rotated file, or a truncated one from its start.
bool Reader::live_file_is_current() {
  if (!is_named(plain_, path_)) {
    source_ = Source::kFormerlyLive;
    return false;
  }
  struct stat status {};
  const bool truncated =
      fstat(plain_.get(), &status) == 0 && status.st_size < lseek(plain_.get(), 0, SEEK_CUR);
  if (truncated) lseek(plain_.get(), 0, SEEK_SET);
  return !truncated;
}

Result<> Reader::close_file() {
  compressed_.reset();
  const Fd file = std::move(plain_);
  if (source_ != Source::kFormerlyLive) return {};

  // The file just read is now the first unread backup, and must be skipped, unless someone removed
  // it. A compressed backup is a new file that cannot be compared with ours, so it is assumed to be
  // ours.
  if (auto listed = list_unread(); !listed || unread_.empty()) return listed;
  const std::string first = backups_.plain_path(unread_.front());
  if (is_named(file, first) || !path_exists(first)) {
    last_read_ = unread_.front();
    unread_.pop_front();
  }
  return {};
}

}  // namespace minion::logrotate
