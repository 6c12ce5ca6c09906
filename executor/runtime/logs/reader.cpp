#include "executor/runtime/logs/reader.h"

#include <fcntl.h>

#include <cerrno>

#include "common/base/background.h"
#include "executor/runtime/logs/cri_format.h"
#include "executor/runtime/logs/rotation.h"
#include "logrotate/gzip_file.h"

namespace minion::executor {
namespace {

constexpr std::size_t kLogChunk = 32 << 10;
// An entry has 16 KiB of text at most, which grows threefold if Docker has replaced every byte.
constexpr std::size_t kLongestCriEntry = 64 << 10;

// Work in the background shares these, since that goes on after its task has been cancelled.
struct LogFiles {
  std::shared_ptr<const LogDirectory> directory;
  std::vector<std::string> names;  // Oldest first.
};

// One pass through the files. It blocks.
class LogScan {
 public:
  LogScan(LogFiles files, CriDecoder decoder) : files_(std::move(files)), decoder_(decoder) {}

  bool has_ended() const { return !file_ && opened_ == files_.names.size(); }
  std::int64_t lines_begun() const { return decoder_.lines_begun(); }

  // Reads one chunk, of which the query may want nothing.
  Result<std::string> step() {
    if (!file_) {
      if (const auto opened = open_next(); !opened) return fail(opened.error());
    }
    std::string bytes = std::exchange(unfinished_, {});
    const std::size_t held = bytes.size();
    bytes.resize(held + kLogChunk);
    const auto count = file_->read(std::span(bytes).subspan(held));
    if (!count) return fail(count.error());
    if (*count == 0) {
      file_.reset();
      return "";
    }
    bytes.resize(held + *count);
    const std::size_t whole = bytes.rfind('\n') + 1;
    if (bytes.size() - whole < kLongestCriEntry) unfinished_ = bytes.substr(whole);
    return decoder_.add(std::string_view(bytes).substr(0, whole));
  }

 private:
  // zlib reads a plain file as it is.
  Result<> open_next() {
    const std::string& name = files_.names.at(opened_++);
    return files_.directory->open_file(name, O_RDONLY)
        .and_then([&](Fd fd) {
          return logrotate::GzipFile::adopt(std::move(fd), logrotate::GzipFile::Mode::kRead, name);
        })
        .map([&](logrotate::GzipFile file) { file_.emplace(std::move(file)); });
  }

  LogFiles files_;
  CriDecoder decoder_;
  std::size_t opened_ = 0;
  std::optional<logrotate::GzipFile> file_;
  std::string unfinished_;
};

class FileLogReader final : public LogReader {
 public:
  FileLogReader(Loop& loop, LogFiles files, CriDecoder decoder)
      : loop_(loop), scan_(std::make_shared<LogScan>(std::move(files), decoder)) {}

  Task<Result<std::string>> read() override {
    while (!scan_->has_ended()) {
      auto reading =
          compute_in_background<std::string>(loop_, [scan = scan_] { return scan->step(); });
      auto text = co_await reading;
      if (!text || !text->empty()) co_return text;
    }
    co_return "";
  }

  std::int64_t lines_begun() const { return scan_->lines_begun(); }

 private:
  Loop& loop_;
  std::shared_ptr<LogScan> scan_;
};

Result<LogFiles> find_log_files(const ContainerLog& log) {
  auto directory = open_log_directory(log);
  if (!directory) return fail(directory.error());
  auto names = list_rotated_logs(*directory, log.file_name());
  if (!names) return fail(names.error());
  // It is missing if its writer was killed in a rotation.
  const auto newest = directory->open_file(log.file_name(), O_RDONLY);
  if (newest) names->push_back(log.file_name());
  if (!newest && (names->empty() || !newest.error().is_errno(ENOENT))) return fail(newest.error());
  return LogFiles{std::make_shared<const LogDirectory>(std::move(*directory)), std::move(*names)};
}

Task<Result<std::int64_t>> count_lines(Loop& loop, LogFiles files) {
  FileLogReader reader(loop, std::move(files), CriDecoder(LogQuery(), INT64_MAX));
  const auto nothing = co_await reader.read();
  if (!nothing) co_return fail(nothing.error());
  co_return reader.lines_begun();
}

}  // namespace

Task<Result<std::unique_ptr<LogReader>>> open_container_log(Loop& loop, ContainerLog log,
                                                            LogQuery query) {
  auto finding = compute_in_background<LogFiles>(loop, [log] { return find_log_files(log); });
  auto files = co_await finding;
  if (!files) co_return fail(files.error());
  if (!query.tail) co_return std::make_unique<FileLogReader>(loop, *files, CriDecoder(query, 0));

  // The newest file usually has enough. Its first line of each stream may be only the end of one.
  LogFiles wanted{files->directory, {files->names.back()}};
  auto lines = co_await count_lines(loop, wanted);
  if (lines && *lines - 2 < *query.tail && files->names.size() > 1) {
    wanted = *files;
    lines = co_await count_lines(loop, wanted);
  }
  if (!lines) co_return fail(lines.error());
  co_return std::make_unique<FileLogReader>(loop, wanted, CriDecoder(query, *lines - *query.tail));
}

}  // namespace minion::executor
