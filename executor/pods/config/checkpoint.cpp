#include "executor/pods/config/checkpoint.h"

#include <unistd.h>

#include <cerrno>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/log.h"

namespace minion::executor {
namespace {

constexpr int kCheckpointVersion = 1;

// A pod that has lost a field would still be well formed, and would run without it.
std::string checksum_of(JsonView content) {
  return sha256_hex(content.dump());
}

}  // namespace

std::string encode_checkpoint(JsonView content) {
  return Json::object({{"version", kCheckpointVersion},
                       {"sha256", checksum_of(content)},
                       {"content", content}})
      .dump();
}

Result<> write_checkpoint(const std::string& path, std::string_view text) {
  auto written =
      make_directories(parent_path(path), 0700).and_then([&] { return replace_file(path, text); });
  if (!written) remove_checkpoint(path);
  return written;
}

std::optional<Json> read_checkpoint(const std::string& path) {
  const auto text = read_file(path);
  if (!text) {
    if (!text.error().is_errno(ENOENT)) log::error("{}", text.error().message);
    return std::nullopt;
  }
  const Json json = Json::parse(*text).value_or(Json());
  if (json["version"].integer() == kCheckpointVersion &&
      json["sha256"].text() == checksum_of(json["content"])) {
    return Json(json["content"]);
  }
  log::error("{} is damaged, or of an unknown version; the API server will be asked again", path);
  remove_checkpoint(path);
  return std::nullopt;
}

void remove_checkpoint(const std::string& path) {
  ::unlink(path.c_str());
}

}  // namespace minion::executor
