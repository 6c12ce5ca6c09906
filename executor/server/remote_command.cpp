#include "executor/server/remote_command.h"

#include "common/base/json.h"
#include "common/base/strings.h"

namespace minion::executor::server {

Result<> CommandStreams::add(const spdy::Frame& open, const RemoteCommandOptions& options) {
  const std::string type = http::find_header(open.headers, "streamType");
  spdy::StreamId* slot = nullptr;
  if (type == "error") slot = &status;
  if (type == "stdin" && options.input) slot = &input;
  if (type == "stdout" && options.output) slot = &output;
  if (type == "stderr" && options.errors) slot = &errors;
  if (type == "resize" && options.tty) slot = &resize;
  if (slot == nullptr || *slot != 0 || open.stream == 0) {
    return fail("a stream of type \"{}\" was not expected", printable(type));
  }
  *slot = open.stream;
  return {};
}

bool CommandStreams::complete(const RemoteCommandOptions& options) const {
  return status != 0 && (input != 0) == options.input && (output != 0) == options.output &&
         (errors != 0) == options.errors && (resize != 0) == options.tty;
}

std::string final_status(const Result<int>& exit_code) {
  Json status = Json::object({{"metadata", Json::object()}, {"status", "Failure"}});
  if (!exit_code) {
    status.set("reason", "InternalError")
        .set("code", static_cast<int>(http::kInternalServerError))
        .set("message", exit_code.error().message);
  } else if (*exit_code == 0) {
    status.set("status", "Success");
  } else {
    const Json cause =
        Json::object({{"reason", "ExitCode"}, {"message", std::to_string(*exit_code)}});
    status.set("reason", "NonZeroExitCode")
        .set("message", fmt::format("command terminated with non-zero exit code {}", *exit_code))
        .set("details", Json().set("causes", Json().push(cause)));
  }
  return status.dump();
}

std::optional<TerminalSize> SizeReader::feed(std::string_view bytes) {
  constexpr std::size_t kLongestSize = 256;
  const auto is_extent = [](std::int64_t number) { return number > 0 && number <= UINT16_MAX; };
  std::optional<TerminalSize> latest;
  for (const char byte : bytes) {
    if (partial_.size() < kLongestSize) partial_ += byte;
    if (byte != '}') continue;
    const Json size = Json::parse(std::exchange(partial_, {})).value_or(Json());
    const std::int64_t columns = size["Width"].integer();
    const std::int64_t rows = size["Height"].integer();
    if (is_extent(columns) && is_extent(rows)) {
      latest = {static_cast<int>(columns), static_cast<int>(rows)};
    }
  }
  return latest;
}

}  // namespace minion::executor::server
