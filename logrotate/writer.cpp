#include "logrotate/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "common/base/log.h"

namespace minion::logrotate {

Writer::Writer(const std::string& path, const Policy& policy)
    : path_(path),
      policy_(policy),
      backups_(path),
      file_state_{.limit = static_cast<std::size_t>(policy.max_size.count)} {}

Result<Writer> Writer::open(const std::string& path, const Policy& policy) {
  Writer writer(follow_log_link(path), policy);
  if (auto opened = writer.reopen(); !opened) return fail(opened.error());
  const auto stamps = writer.backups_.list();
  if (!stamps) return fail(stamps.error());
  if (!stamps->empty()) writer.newest_backup_ = stamps->back();
  return writer;
}

void Writer::write(std::string_view bytes, WallTime now) {
  if (!held_.empty()) bytes = held_.append(bytes);
  // Swapping, unlike assigning, gives back the memory of a long line.
  std::string(store(bytes, RestOfLine::kComing, now)).swap(held_);
}

void Writer::flush(RestOfLine rest, WallTime now) {
  if (has_backlog()) std::string(store(held_, rest, now)).swap(held_);
}

std::string_view Writer::store(std::string_view bytes, RestOfLine rest, WallTime now) {
  Result<> outcome = look_up_file();
  if (outcome && unreported_.count > 0) outcome = report_loss(now);
  while (outcome && !bytes.empty()) {
    const WriteStep next = next_step(bytes, file_state_, rest);
    if (next.kind == WriteStep::Kind::kHold) return bytes;
    outcome = next.kind == WriteStep::Kind::kRotate ? rotate(now) : append(bytes, next.length);
  }
  if (!outcome) {
    failure_ = outcome.error();
    dropped_ += Bytes(std::ssize(bytes));
    unreported_ += Bytes(std::ssize(bytes));
  }
  return {};
}

Result<> Writer::look_up_file() {
  struct stat named {};
  const bool same = file_ && stat(path_.c_str(), &named) == 0 && named.st_dev == device_ &&
                    named.st_ino == inode_;
  if (!same) return reopen();
  file_state_.size = static_cast<std::size_t>(named.st_size);
  mode_ = named.st_mode & DEFFILEMODE;
  return {};
}

Result<> Writer::reopen() {
  // Closing first frees the space of a file that was removed to make room.
  file_.reset();
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file, so it cannot hold a log", path_);
  }
  if (auto made = make_directories(parent_path(path_)); !made) return made;
  auto file = open_file(path_, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, mode_);
  if (!file) return fail(file.error());
  if (fstat(file->get(), &status) != 0) return fail_errno("cannot inspect {}", path_);
  file_ = std::move(*file);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  mode_ = status.st_mode & DEFFILEMODE;
  file_state_.size = static_cast<std::size_t>(status.st_size);
  return {};
}

Result<> Writer::report_loss(WallTime now) {
  const std::string loss =
      fmt::format("{} bytes of this log were dropped: {}", unreported_.count,
                  failure_.code ? failure_.code.message() : "not a regular file");
  const std::string notice = "\n" + log::format_line(log::Level::kWarning, now, loss);
  if (file_state_.size > 0 && file_state_.size + notice.size() > file_state_.limit) {
    if (auto rotated = rotate(now); !rotated) return rotated;
  }
  const FileState before = file_state_;
  std::string_view rest = notice;
  if (!file_state_.mid_line || file_state_.size == 0) rest.remove_prefix(1);
  if (auto written = append(rest, rest.size()); !written) {
    // A partial notice is removed, since the next attempt writes a whole one and the dropped bytes
    // would be counted twice.
    if (file_state_.size > before.size &&
        ftruncate(file_.get(), static_cast<off_t>(before.size)) == 0) {
      file_state_ = before;
    }
    return written;
  }
  unreported_ = {};
  failure_ = {};
  return {};
}

Result<> Writer::append(std::string_view& bytes, std::size_t length) {
  while (length > 0) {
    const ssize_t written = ::write(file_.get(), bytes.data(), length);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return fail_errno("cannot write to {}", path_);
    const auto count = static_cast<std::size_t>(written);
    file_state_.size += count;
    file_state_.mid_line = bytes[count - 1] != '\n';
    bytes.remove_prefix(count);
    length -= count;
  }
  return {};
}

// A process that is killed between any two of these steps leaves files that the next one can use.
Result<> Writer::rotate(WallTime now) {
  // Renaming a link would send the log back to the disk that the operator has moved it from.
  if (std::string real = follow_log_link(path_); real != path_) {
    backups_ = Backups(real);
    path_ = std::move(real);
  }
  BackupTime stamp = std::max(std::chrono::floor<BackupTime::duration>(now), newest_backup_ + 1ms);
  while (backups_.exists(stamp)) stamp += 1ms;
  if (std::rename(path_.c_str(), backups_.plain_path(stamp).c_str()) != 0 && errno != ENOENT) {
    return fail_errno("cannot rotate {}", path_);
  }
  newest_backup_ = stamp;
  ++rotations_;
  // Pruning at once bounds the space used, however fast the input. An old file that cannot be
  // removed is no reason to drop new bytes; the Recorder tries again, and reports it.
  if (policy_.max_backups > 0) (void)backups_.prune(policy_, now);
  return reopen();
}

}  // namespace minion::logrotate
