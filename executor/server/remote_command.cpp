#include "executor/server/remote_command.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

std::string type_of_stream(const http::Headers& headers) {
  return http::find_header(headers, "streamType");
}

std::string describe_exit(int code) {
  return fmt::format("command terminated with non-zero exit code {}", code);
}

}  // namespace

std::vector<Channel> command_channels(const RemoteCommandOptions& options,
                                      const Protocol& protocol) {
  std::vector<Channel> channels;
  const auto add = [&](int number, const char* type, bool has_output) {
    channels.push_back({number, {{"streamType", type}}, has_output});
  };
  if (options.input) add(0, "stdin", false);
  if (options.output) add(1, "stdout", true);
  if (options.errors) add(2, "stderr", true);
  add(3, "error", true);
  if (options.tty && (protocol.is_websocket() || protocol.version >= 3)) add(4, "resize", false);
  // An empty message tells a WebSocket's client that the connection is ready.
  std::ranges::find(channels, true, &Channel::has_output)->greeting = "";
  return channels;
}

Result<> CommandStreams::add(const StreamEvent& opening, std::vector<Channel>& awaited) {
  const std::string type = type_of_stream(opening.headers);
  const auto is_it = [&](const Channel& each) { return type_of_stream(each.headers) == type; };
  if (opening.stream == 0 || std::erase_if(awaited, is_it) == 0) {
    return fail("a stream of type \"{}\" was not expected", printable(type));
  }
  if (type == "error") status = opening.stream;
  if (type == "stdin") input = opening.stream;
  if (type == "stdout") output = opening.stream;
  if (type == "stderr") errors = opening.stream;
  if (type == "resize") resize = opening.stream;
  return {};
}

std::string final_status(const Result<int>& exit_code, const Protocol& protocol) {
  if (protocol.version < 4) {
    if (!exit_code) return exit_code.error().message;
    return *exit_code == 0 ? "" : describe_exit(*exit_code);
  }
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
        .set("message", describe_exit(*exit_code))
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
