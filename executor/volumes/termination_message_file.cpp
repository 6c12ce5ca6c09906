#include "executor/volumes/termination_message_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/files.h"

namespace minion::executor {
namespace {

constexpr off_t kLongestMessageFile = 4096;

std::string message_path(const std::string& pod_dir, std::string_view container, int attempt) {
  return fmt::format("{}/messages/{}/{}", pod_dir, container, attempt);
}

}  // namespace

Result<std::string> make_message_file(const std::string& pod_dir, std::string_view container,
                                      int attempt) {
  const std::string path = message_path(pod_dir, container, attempt);
  return make_directories(parent_path(path))
      .and_then([&] { return remove_tree(message_path(pod_dir, container, attempt - 2)); })
      .and_then([&] { return replace_file(path, "", 0666); })
      .map([&] { return std::string(path); });
}

std::string read_message_file(const std::string& pod_dir, std::string_view container, int attempt) {
  const auto file =
      open_file(message_path(pod_dir, container, attempt), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat info {};
  if (!file || ::fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode)) return "";
  const off_t length = std::min(info.st_size, kLongestMessageFile);
  std::string text(static_cast<std::size_t>(length), '\0');
  const ssize_t count = ::pread(file->get(), text.data(), text.size(), info.st_size - length);
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return text;
}

}  // namespace minion::executor
