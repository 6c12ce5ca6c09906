#include "executor/server/stream_options.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

// Each has two channels, and in base64 a channel's number must be a character of ASCII.
constexpr std::size_t kMostForwardedPorts = 40;

http::OrRefusal<std::optional<std::int64_t>> parse_at_least(std::int64_t lowest,
                                                            const RoutedRequest& request,
                                                            std::string_view name) {
  const std::string text = http::find_parameter(request.query, name);
  const auto number = parse_integer(text);
  if (text.empty() || (number && *number >= lowest)) return number;
  return http::refuse(http::kBadRequest, "{}: \"{}\" is not a whole number from {} up", name,
                      printable(text), lowest);
}

}  // namespace

http::OrRefusal<LogOptions> parse_log_options(const RoutedRequest& request, WallTime now) {
  const auto tail = parse_at_least(0, request, "tailLines");
  const auto limit = parse_at_least(1, request, "limitBytes");
  const auto seconds = parse_at_least(1, request, "sinceSeconds");
  for (const auto* number : {&tail, &limit, &seconds}) {
    if (!*number) return http::refuse(number->error());
  }
  LogOptions options{{is_set(request, "follow"), is_set(request, "timestamps"), *tail},
                     is_set(request, "previous"),
                     *limit};
  if (*seconds) options.query.since = now - std::min(**seconds, now.time_since_epoch() / 1s) * 1s;
  if (const std::string time = http::find_parameter(request.query, "sinceTime"); !time.empty()) {
    if (*seconds)
      return http::refuse(http::kBadRequest, "give sinceSeconds or sinceTime, not both");
    options.query.since = parse_time(time);
    if (!options.query.since) {
      return http::refuse(http::kBadRequest, "sinceTime: \"{}\" is not an RFC 3339 time",
                          printable(time));
    }
  }
  if (const std::string stream = http::find_parameter(request.query, "stream");
      !stream.empty() && stream != "All") {
    return http::refuse(http::kBadRequest,
                        "stream: Minion gives standard output and standard error only together");
  }
  return options;
}

http::OrRefusal<RemoteCommandOptions> parse_remote_command_options(const RoutedRequest& request) {
  RemoteCommandOptions options{.input = is_set(request, "input"),
                               .output = is_set(request, "output"),
                               .tty = is_set(request, "tty")};
  options.errors = is_set(request, "error") && !options.tty;  // A terminal has one output.
  for (const auto& [name, value] : request.query) {
    if (name == "command" && request.route == Route::kExec) options.command.push_back(value);
  }
  if (!options.input && !options.output && !options.errors) {
    return http::refuse(http::kBadRequest, "ask for at least one of input, output and error");
  }
  if (request.route == Route::kExec && options.command.empty()) {
    return http::refuse(http::kBadRequest, "there is no command to run");
  }
  return options;
}

http::OrRefusal<std::vector<int>> parse_forwarded_ports(const RoutedRequest& request) {
  std::vector<int> ports;
  for (const auto& [name, value] : request.query) {
    if (name != "port") continue;
    for (const std::string& text : split(value, ',')) {
      const std::int64_t port = parse_integer(text).value_or(0);
      if (port < 1 || port > UINT16_MAX) {
        return http::refuse(http::kBadRequest, "port: \"{}\" is not a port", printable(text));
      }
      ports.push_back(static_cast<int>(port));
    }
  }
  if (ports.empty() || ports.size() > kMostForwardedPorts) {
    return http::refuse(http::kBadRequest, "a WebSocket must name from 1 to {} ports in its query",
                        kMostForwardedPorts);
  }
  return ports;
}

}  // namespace minion::executor::server
