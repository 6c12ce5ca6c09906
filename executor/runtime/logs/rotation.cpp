#include "executor/runtime/logs/rotation.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "logrotate/gzip_file.h"

namespace minion::executor {
namespace {

constexpr const char* kRotationFormat = "%Y%m%d-%H%M%S";
constexpr std::string_view kCompressed = ".gz";
constexpr std::string_view kDraft = ".tmp";
constexpr std::size_t kCompressedAtOnce = 256 << 10;

std::string rotated_name(const std::string& name, std::time_t time) {
  std::tm fields{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), kRotationFormat, ::gmtime_r(&time, &fields));
  return fmt::format("{}.{}", name, text.data());
}

// Nothing unless `file` is the log rotated, with `suffix` added.
std::optional<std::time_t> time_of_rotation(const std::string& name, const std::string& file,
                                            std::string_view suffix) {
  std::tm fields{};
  if (!file.starts_with(name + ".") ||
      ::strptime(file.c_str() + name.size() + 1, kRotationFormat, &fields) == nullptr) {
    return std::nullopt;
  }
  const std::time_t time = ::timegm(&fields);
  return file == rotated_name(name, time).append(suffix) ? std::optional(time) : std::nullopt;
}

std::optional<std::time_t> time_of_rotation(const std::string& name, const std::string& file) {
  return time_of_rotation(name, file, file.ends_with(kCompressed) ? kCompressed : "");
}

// A process that is killed while it compresses leaves a draft, or both forms of a file.
std::vector<std::string> rotated_among(const std::vector<std::string>& files,
                                       const std::string& name) {
  std::vector<std::string> rotated;
  std::ranges::copy_if(files, std::back_inserter(rotated), [&](const std::string& file) {
    return time_of_rotation(name, file) &&
           !std::ranges::binary_search(files, file + std::string(kCompressed));
  });
  return rotated;
}

void drop_page_cache(const Fd& file) {
  release_page_cache(file);
  release_page_cache(file);
}

Result<> write_compressed(const Fd& plain, const Fd& draft, const std::string& path) {
  auto gzip = logrotate::GzipFile::adopt(Fd(::fcntl(draft.get(), F_DUPFD_CLOEXEC, 0)),
                                         logrotate::GzipFile::Mode::kWrite, path);
  if (!gzip) return fail(gzip.error());
  for (std::string bytes(kCompressedAtOnce, '\0');;) {
    const ssize_t count = ::read(plain.get(), bytes.data(), bytes.size());
    if (count < 0) return fail_errno("cannot read the original of {}", path);
    if (count == 0) break;
    if (auto wrote = gzip->write({bytes.data(), static_cast<std::size_t>(count)}); !wrote) {
      return wrote;
    }
    ::posix_fadvise(plain.get(), 0, ::lseek(plain.get(), 0, SEEK_CUR), POSIX_FADV_DONTNEED);
    release_page_cache(draft);
  }
  return gzip->close().map([&] { drop_page_cache(draft); });
}

Result<> compress_log(const LogDirectory& directory, const std::string& file) {
  const std::string draft_name = file + std::string(kDraft);
  const auto plain = directory.open_file(file, O_RDONLY);
  if (!plain) return fail(plain.error());
  const auto draft = directory.create_file(draft_name);
  if (!draft) return fail(draft.error());
  Result<> done =
      write_compressed(*plain, *draft, fmt::format("{}/{}", directory.path(), draft_name))
          .and_then([&] { return directory.rename(draft_name, file + std::string(kCompressed)); });
  return directory.remove(done ? file : draft_name).and_then([&] { return done; });
}

}  // namespace

Result<std::vector<std::string>> list_rotated_logs(const LogDirectory& directory,
                                                   const std::string& name) {
  return directory.list().map([&](const auto& files) { return rotated_among(files, name); });
}

Result<bool> rotate_log(const LogDirectory& directory, const std::string& name, int max_files,
                        WallTime now) {
  const auto files = directory.list();
  if (!files) return fail(files.error());
  std::vector<std::string> kept = rotated_among(*files, name);
  std::time_t time = WallClock::to_time_t(now);
  if (!kept.empty()) {
    const std::time_t last = *time_of_rotation(name, kept.back());
    if (last == time) return false;
    time = std::max(time, last + 1);  // The names must sort in order, even if the clock goes back.
  }

  kept.erase(kept.begin(), kept.end() - std::min<std::ptrdiff_t>(std::ssize(kept), max_files - 2));
  for (const std::string& file : *files) {
    const bool is_ours = time_of_rotation(name, file) || time_of_rotation(name, file, kDraft);
    if (!is_ours || std::ranges::binary_search(kept, file)) continue;
    if (const auto removed = directory.remove(file); !removed) return fail(removed.error());
  }
  // A file that cannot be compressed stays plain, and is tried again at the next rotation.
  for (const std::string& file : kept) {
    if (!file.ends_with(kCompressed)) (void)compress_log(directory, file);
  }
  if (const auto full = directory.open_file(name, O_RDONLY)) drop_page_cache(*full);
  return directory.rename(name, rotated_name(name, time)).map([] { return true; });
}

void release_page_cache(const Fd& file) {
  ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE);
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace minion::executor
