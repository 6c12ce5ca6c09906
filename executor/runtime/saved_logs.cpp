#include "executor/runtime/saved_logs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "common/base/background.h"
#include "common/base/files.h"
#include "executor/instance/lock.h"

namespace minion::executor {
namespace {

constexpr std::size_t kLogChunk = 64 << 10;
constexpr std::size_t kAttemptsKept = 2;

// Work in the background shares it, since that goes on after its task has been cancelled.
using SharedFd = std::shared_ptr<const Fd>;

std::string logs_of(const std::string& pod_dir, std::string_view container) {
  return fmt::format("{}/{}/{}", pod_dir, kSavedLogsName, container);
}

// The paths, oldest first.
std::vector<std::string> list_saved_logs(const std::string& pod_dir, std::string_view container) {
  std::vector<std::string> paths;
  if (!is_instance_id(container)) return paths;
  const std::string directory = logs_of(pod_dir, container);
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    if (!name.starts_with('.')) paths.push_back(fmt::format("{}/{}", directory, name));
  }
  return paths;
}

// It does not make the pod's own directory, which would bring that of a deleted pod back. The draft
// is a new file, since another minion may be saving the same log.
Result<Fd> create_draft(const std::string& draft) {
  const std::string directory = parent_path(draft);
  for (const std::string& each : {parent_path(directory), directory}) {
    if (::mkdir(each.c_str(), 0700) != 0 && errno != EEXIST) {
      return fail_errno("cannot make the directory {}", each);
    }
  }
  ::unlink(draft.c_str());
  return open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

Task<Result<>> write_log(Loop& loop, LogReader& log, SharedFd file) {
  std::string text;
  for (bool ended = false; !ended;) {
    const auto more = co_await log.read();
    if (!more) co_return fail(more.error());
    ended = more->empty();
    text += *more;
    if (!ended && text.size() < kLogChunk) continue;
    auto writing = in_background(
        loop, [file, bytes = std::exchange(text, {})] { return write_all(file->get(), bytes); });
    const Result<> written = co_await writing;
    if (!written) co_return written;
  }
  co_return Result<>();
}

Result<std::string> read_chunk(const Fd& file, off_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  const ssize_t count = ::pread(file.get(), bytes.data(), length, offset);
  if (count < 0) return fail_errno("cannot read the saved log");
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

// Where the last so many lines begin.
Result<off_t> find_tail(const Fd& file, std::int64_t lines) {
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size < 0) return fail_errno("cannot read the saved log");
  if (lines == 0) return size;
  // The last byte belongs to the last line, whether or not it is a newline.
  for (off_t end = size - 1; end > 0;) {
    const off_t begin = std::max<off_t>(end - static_cast<off_t>(kLogChunk), 0);
    const auto bytes = read_chunk(file, begin, static_cast<std::size_t>(end - begin));
    if (!bytes) return fail(bytes.error());
    for (std::size_t i = bytes->size(); i > 0; --i) {
      if ((*bytes)[i - 1] == '\n' && --lines == 0) return begin + static_cast<off_t>(i);
    }
    end = begin;
  }
  return 0;
}

class SavedLog final : public LogReader {
 public:
  SavedLog(Loop& loop, SharedFd file, off_t offset, const LogQuery& query)
      : loop_(loop), file_(std::move(file)), offset_(offset), query_(query) {}

  Task<Result<std::string>> read() override {
    for (;;) {
      auto reading = compute_in_background<std::string>(
          loop_, [file = file_, offset = offset_] { return read_chunk(*file, offset, kLogChunk); });
      auto bytes = co_await reading;
      if (!bytes || bytes->empty()) co_return bytes;
      std::string text = filter(*bytes);
      if (!text.empty()) co_return text;
    }
  }

 private:
  // Advances past what it takes. It leaves a line that the chunk cuts off for the next chunk,
  // unless the line begins this one, so a line's time is never split.
  std::string filter(std::string_view bytes) {
    if (const std::size_t last = bytes.rfind('\n'); last != std::string_view::npos) {
      bytes = bytes.substr(0, last + 1);
    }
    offset_ += static_cast<off_t>(bytes.size());
    std::string text;
    while (!bytes.empty()) {
      std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
      bytes.remove_prefix(line.size());
      if (std::exchange(at_line_start_, line.ends_with('\n'))) begin_line(line);
      if (shows_line_) text += line;
    }
    return text;
  }

  void begin_line(std::string_view& line) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos) return;
    const auto time = parse_time(line.substr(0, space));
    if (!time) return;
    shows_line_ = !query_.since || *time >= *query_.since;
    if (!query_.timestamps) line.remove_prefix(space + 1);
  }

  Loop& loop_;
  SharedFd file_;
  off_t offset_;
  LogQuery query_;
  bool at_line_start_ = true;
  bool shows_line_ = true;
};

}  // namespace

Task<Result<>> save_log(Loop& loop, Streams& streams, std::string pod_dir, ContainerId id,
                        ContainerIdentity identity) {
  if (identity.is_sandbox() || !is_instance_id(identity.name) || !path_exists(pod_dir) ||
      find_saved_log(pod_dir, identity.name, id)) {
    co_return Result<>();
  }
  const auto log = co_await streams.whole_log(id);
  if (!log) co_return fail(log.error());
  const std::string directory = logs_of(pod_dir, identity.name);
  const std::string path = fmt::format("{}/{:010}.{}", directory, identity.attempt, id);
  const std::string draft = fmt::format("{}/.{}", directory, id);
  auto created = create_draft(draft);
  if (!created) co_return fail(created.error());
  const SharedFd file = std::make_shared<const Fd>(std::move(*created));

  Result<> done = co_await write_log(loop, **log, file);
  if (done && ::rename(draft.c_str(), path.c_str()) != 0) done = fail_errno("rename failed");
  if (!done) {
    ::unlink(draft.c_str());
    co_return fail(done.error(), "writing {}", path);
  }
  const std::vector<std::string> saved = list_saved_logs(pod_dir, identity.name);
  for (std::size_t i = 0; i + kAttemptsKept < saved.size(); ++i) ::unlink(saved[i].c_str());
  co_return done;
}

std::optional<std::string> find_saved_log(const std::string& pod_dir, std::string_view container,
                                          const ContainerId& id) {
  for (std::string& path : list_saved_logs(pod_dir, container)) {
    if (path.ends_with("." + id.str())) return std::move(path);
  }
  return std::nullopt;
}

std::optional<std::string> find_latest_saved_log(const std::string& pod_dir,
                                                 std::string_view container, bool previous) {
  std::vector<std::string> paths = list_saved_logs(pod_dir, container);
  if (previous && !paths.empty()) paths.pop_back();
  if (paths.empty()) return std::nullopt;
  return paths.back();
}

Task<Result<std::unique_ptr<LogReader>>> open_saved_log(Loop& loop, std::string path,
                                                        LogQuery query) {
  auto opened = open_file(path, O_RDONLY);
  if (!opened) co_return fail(opened.error());
  const SharedFd file = std::make_shared<const Fd>(std::move(*opened));
  Result<off_t> offset = 0;
  if (query.tail) {
    auto finding = compute_in_background<off_t>(
        loop, [file, lines = *query.tail] { return find_tail(*file, lines); });
    offset = co_await finding;
  }
  if (!offset) co_return fail(offset.error());
  co_return std::make_unique<SavedLog>(loop, file, *offset, query);
}

}  // namespace minion::executor
