#include "executor/runtime/docker/logs/copy.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/base/json.h"
#include "executor/runtime/docker/logs/source.h"
#include "executor/runtime/logs/pod_logs.h"
#include "executor/runtime/logs/rotation.h"

namespace minion::executor::docker {
namespace {

constexpr int kChunksInTurn = 5;
constexpr std::int64_t kCachedStretch = 256 << 10;

// How far a log has been copied. Its lock keeps out another minion that clears up after the same
// dead one. It is written in place and always has one length, so a write is whole or not at all,
// and needs no more of a full disk.
class PositionFile {
 public:
  static Result<PositionFile> lock(const std::string& path) {
    auto file = open_file(path, O_RDWR | O_CREAT, 0600);
    if (!file) return fail(file.error());
    if (::flock(file->get(), LOCK_EX) != 0) return fail_errno("cannot lock {}", path);
    const auto text = read_at(file->get(), 0, kLength);
    if (!text) return fail(text.error(), "{}", path);
    PositionFile position(std::move(*file), path);
    const auto json = Json::parse(*text);
    if (!json || (*json)["version"].integer() != kVersion) return position;
    const auto number = [&](auto key) {
      return static_cast<std::uint64_t>((*json)[key].integer());
    };
    position.cursor = {number("inode"), number("fingerprint"), number("offset")};
    position.size = (*json)["size"].integer();
    return position;
  }

  Result<> save() const {
    const Json json = Json::object({{"version", kVersion},
                                    {"inode", cursor.inode},
                                    {"fingerprint", cursor.fingerprint},
                                    {"offset", cursor.offset},
                                    {"size", size}});
    std::string text = json.dump();
    text.resize(kLength, ' ');
    if (::pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text)) return {};
    return fail_errno("cannot write {}", path_);
  }

  SourceCursor cursor;
  std::int64_t size = 0;  // Of the pod's file.

 private:
  static constexpr int kVersion = 1;
  static constexpr std::size_t kLength = 160;

  PositionFile(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  Fd file_;
  std::string path_;
};

// Gives nothing if a later container has taken the name, as a static pod's next run does.
Result<std::optional<ContainerLog>> find_or_begin_log(const CopyOrder& order) {
  if (auto recorded = find_container_log(order.pod_dir(), order.id)) return recorded;
  auto log = name_container_log(order.options, order.owner, order.id, order.identity);
  if (!log) return fail(log.error());
  for (const ContainerLog& other : list_container_logs(order.pod_dir(), log->container)) {
    const bool has_the_name = other.attempt == log->attempt;
    if (!order.siblings) {
      if (has_the_name) return std::nullopt;
    } else if (other.attempt != log->attempt - 1 &&
               std::ranges::count(*order.siblings, other.id) == 0) {
      remove_container_log(other);
    }
  }
  return record_container_log(*log).map([&] { return std::optional(std::move(*log)); });
}

class CopyTurn {
 public:
  CopyTurn(const CopyOrder& order, const LogSource& source, const ContainerLog& log,
           const LogDirectory& directory, PositionFile& position)
      : order_(order), source_(source), log_(log), directory_(directory), position_(position) {}

  Result<CopyProgress> take(WallTime now) {
    Result<> outcome = open();
    progress_.state = CopyProgress::State::kBehind;
    for (int i = 0; outcome && i < kChunksInTurn; ++i) {
      if (progress_.state == CopyProgress::State::kBehind) outcome = copy_chunk(now);
    }
    return outcome.map([&] { return progress_; });
  }

 private:
  // Anybody may have removed or truncated the file. The copy then goes on with what is new.
  Result<> open() {
    auto file = directory_.open_file(log_.file_name(), O_RDWR | O_APPEND);
    if (!file && file.error().is_errno(ENOENT)) {
      if (auto ready = restart_at(0).and_then([&] { return link_container_log(log_); }); !ready) {
        return ready;
      }
      file = directory_.create_file(log_.file_name());
    }
    if (!file) return fail(file.error());
    file_ = std::move(*file);
    const std::int64_t size = size_of_file();
    return size < position_.size ? restart_at(size) : Result<>();
  }

  Result<> copy_chunk(WallTime now) {
    const auto chunk = source_.read_after(position_.cursor);
    if (!chunk) return fail(chunk.error());
    EntryDecoder decoder(source_.driver(), chunk->bytes, chunk->ends_file);
    std::optional<LogEntry> entry = decoder.next();
    if (entry && room() <= 0 && size_of_file() == position_.size) {
      const auto rotated = rotate_log(directory_, log_.file_name(), order_.options.max_files, now);
      if (!rotated) return fail(rotated.error());
      if (!*rotated) {
        progress_.state = CopyProgress::State::kHeldBack;
        return {};
      }
      if (auto opened = open(); !opened) return opened;
    }

    std::string lines;
    for (CriEncoder encoder; entry; entry = decoder.next()) {
      encoder.append(*entry, lines);
      if (std::ssize(lines) >= room()) break;
    }
    if (!entry && chunk->is_latest) progress_.state = CopyProgress::State::kCaughtUp;
    if (decoder.consumed() == 0) return {};
    if (auto appended = append(lines); !appended) return appended;
    progress_.wrote = true;
    progress_.lost_entries |= chunk->follows_gap;
    position_.cursor = chunk->cursor_after(decoder.consumed());
    return position_.save();
  }

  Result<> append(std::string_view lines) {
    const auto ahead =
        std::clamp<std::int64_t>(size_of_file() - position_.size, 0, std::ssize(lines));
    const auto there = read_at(file_.get(), position_.size, static_cast<std::size_t>(ahead));
    if (!there) return fail(there.error(), "{}", log_.path());
    const bool are_ours = lines.starts_with(*there);
    if (!are_ours) {
      if (auto passed = pass_foreign_bytes(); !passed) return passed;
    }
    if (auto wrote = write(lines.substr(are_ours ? there->size() : 0)); !wrote) return wrote;
    const std::int64_t before = std::exchange(position_.size, position_.size + std::ssize(lines));
    if (before / kCachedStretch != position_.size / kCachedStretch) release_page_cache(file_);
    return {};
  }

  // Somebody else wrote them, or they are of entries that Docker has dropped since.
  Result<> pass_foreign_bytes() {
    if (read_at(file_.get(), size_of_file() - 1, 1) != "\n") {
      if (auto wrote = write("\n"); !wrote) return wrote;
    }
    return restart_at(size_of_file());
  }

  Result<> write(std::string_view bytes) {
    const Result<> wrote = write_all(file_.get(), bytes);
    return wrote ? wrote : fail(wrote.error(), "{}", log_.path());
  }

  Result<> restart_at(std::int64_t size) {
    position_.size = size;
    return position_.save();
  }

  std::int64_t size_of_file() const { return ::lseek(file_.get(), 0, SEEK_END); }
  std::int64_t room() const { return order_.options.max_size.count - position_.size; }

  const CopyOrder& order_;
  const LogSource& source_;
  const ContainerLog& log_;
  const LogDirectory& directory_;
  PositionFile& position_;
  Fd file_;
  CopyProgress progress_;
};

}  // namespace

Result<CopyProgress> copy_some(const CopyOrder& order, WallTime now) {
  const auto source = LogSource::find(order.container_dir, order.has_exited);
  if (!source) return fail(source.error());
  // A pod whose directory is gone has been deleted.
  if (!*source || !path_exists(order.pod_dir())) return CopyProgress();
  const auto log = find_or_begin_log(order);
  if (!log) return fail(log.error());
  if (!*log) return CopyProgress();
  auto position = PositionFile::lock((*log)->position_path());
  if (!position) return fail(position.error());
  const auto directory = make_log_directory(**log);
  if (!directory) return fail(directory.error());
  if (order.needs_disk && directory->is_in_memory()) {
    return fail("that is in memory, which would be charged to the executor");
  }
  return CopyTurn(order, **source, **log, *directory, *position).take(now);
}

}  // namespace minion::executor::docker
