#include "executor/server/calls.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

struct RoutePattern {
  Route route;
  std::string_view prefix;
  std::size_t names = 0;  // A namespace and a pod, and then perhaps a container.
  bool upgrades = false;  // These also take POST, and a UID after the pod.
};

constexpr std::array<RoutePattern, 8> kRoutes{{
    {Route::kHealth, "/healthz"},
    {Route::kPods, "/pods"},
    {Route::kMetrics, "/metrics/resource"},
    {Route::kSummary, "/stats/summary"},
    {Route::kLogs, "/containerLogs", 3},
    {Route::kExec, "/exec", 3, true},
    {Route::kAttach, "/attach", 3, true},
    {Route::kPortForward, "/portForward", 2, true},
}};

Result<std::string> unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
    if (end - digits.data() != 2) {
      return refusal(400, fmt::format("\"{}\" has a broken escape", printable(text)));
    }
    plain += static_cast<char>(byte);
    at += 2;
  }
  return plain;
}

Result<> read_query(std::string_view query, Call& call) {
  for (const std::string& parameter : split(query, '&')) {
    const std::size_t equals = parameter.find('=');
    auto value = unescape(equals == std::string::npos ? "" : parameter.substr(equals + 1));
    if (!value) return fail(value.error());
    call.query.emplace_back(parameter.substr(0, equals), std::move(*value));
  }
  return {};
}

// Kubernetes' names need no escapes.
std::optional<Target> match(const RoutePattern& pattern, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.starts_with(pattern.prefix)) return std::nullopt;
  path.remove_prefix(pattern.prefix.size());
  if (pattern.names == 0) return path.empty() ? std::optional(Target()) : std::nullopt;
  if (!path.starts_with('/')) return std::nullopt;
  std::vector<std::string> names = split(path.substr(1), '/');
  const bool has_uid = pattern.upgrades && names.size() == pattern.names + 1;
  if (!has_uid && names.size() != pattern.names) return std::nullopt;
  return Target{names[0], names[1], has_uid ? names[2] : "",
                pattern.names == 3 ? names.back() : ""};
}

std::string parameter(const Call& call, std::string_view name) {
  const auto found = std::find_if(call.query.begin(), call.query.end(),
                                  [name](const auto& entry) { return entry.first == name; });
  return found != call.query.end() ? found->second : "";
}

bool is_set(const Call& call, std::string_view name) {
  const std::string value = to_lower(parameter(call, name));
  return !value.empty() && value != "0" && value != "false";
}

Result<std::optional<std::int64_t>> number_from(std::int64_t lowest, const Call& call,
                                                std::string_view name) {
  const std::string text = parameter(call, name);
  const auto number = parse_integer(text);
  if (text.empty() || (number && *number >= lowest)) return number;
  return refusal(400, fmt::format("{}: \"{}\" is not a whole number from {} up", name,
                                  printable(text), lowest));
}

}  // namespace

Failure refusal(int status, std::string message) {
  return fail(Error{std::move(message), status});
}

Result<Call> parse_call(const http::ServerRequest& request) {
  for (const RoutePattern& pattern : kRoutes) {
    auto target = match(pattern, request.path);
    if (!target) continue;
    if (request.method != "GET" && !(pattern.upgrades && request.method == "POST")) {
      return refusal(405, fmt::format("{} does not take {}", pattern.prefix, request.method));
    }
    Call call{pattern.route, std::move(*target)};
    if (const auto read = read_query(request.query, call); !read) return fail(read.error());
    return call;
  }
  return refusal(404, "Minion does not serve " + printable(request.path));
}

Permission permission_for(Route route) {
  switch (route) {
    case Route::kPods: return {"get", {"pods", "proxy"}};
    case Route::kMetrics: return {"get", {"metrics"}};
    case Route::kSummary: return {"get", {"stats"}};
    case Route::kHealth:
    case Route::kLogs: return {"get", {"proxy"}};
    case Route::kExec:
    case Route::kAttach:
    case Route::kPortForward: break;
  }
  // Whatever the method, or the right to read would be the right to run commands.
  return {"create", {"proxy"}};
}

Result<LogOptions> parse_log_options(const Call& call, WallTime now) {
  const auto tail = number_from(0, call, "tailLines");
  const auto limit = number_from(1, call, "limitBytes");
  const auto seconds = number_from(1, call, "sinceSeconds");
  for (const auto* number : {&tail, &limit, &seconds}) {
    if (!*number) return fail(number->error());
  }
  LogOptions options{{is_set(call, "follow"), is_set(call, "timestamps"), *tail},
                     is_set(call, "previous"),
                     *limit};
  if (*seconds) options.query.since = now - std::min(**seconds, now.time_since_epoch() / 1s) * 1s;
  if (const std::string time = parameter(call, "sinceTime"); !time.empty()) {
    if (*seconds) return refusal(400, "give sinceSeconds or sinceTime, not both");
    options.query.since = parse_time(time);
    if (!options.query.since) {
      return refusal(400,
                     fmt::format("sinceTime: \"{}\" is not an RFC 3339 time", printable(time)));
    }
  }
  if (const std::string stream = parameter(call, "stream"); !stream.empty() && stream != "All") {
    return refusal(400, "stream: Minion gives standard output and standard error only together");
  }
  return options;
}

Result<TerminalOptions> parse_terminal_options(const Call& call) {
  TerminalOptions options{
      .input = is_set(call, "input"), .output = is_set(call, "output"), .tty = is_set(call, "tty")};
  options.errors = is_set(call, "error") && !options.tty;  // A terminal has one output.
  for (const auto& [name, value] : call.query) {
    if (name == "command") options.command.push_back(value);
  }
  if (!options.input && !options.output && !options.errors) {
    return refusal(400, "ask for at least one of input, output and error");
  }
  if (call.route == Route::kExec && options.command.empty()) {
    return refusal(400, "there is no command to run");
  }
  return options;
}

Result<std::string> choose_protocol(Route route, const http::Headers& headers) {
  const std::string upgrade = to_lower(http::find_header(headers, "Upgrade"));
  if (upgrade == "websocket") {
    return refusal(501,
                   "Minion speaks SPDY/3.1 and no WebSocket; use kubectl, or a client that asks "
                   "the API server for v5.channel.k8s.io, which it translates");
  }
  if (upgrade != "spdy/3.1") return refusal(400, "this request must upgrade to SPDY/3.1");
  // What version 5 adds concerns only WebSocket.
  std::vector<std::string> spoken{"v4.channel.k8s.io", "v5.channel.k8s.io"};
  if (route == Route::kPortForward) spoken = {"portforward.k8s.io"};
  for (const auto& [name, value] : headers) {
    if (to_lower(name) != "x-stream-protocol-version") continue;
    for (const std::string& offer : split(value, ',')) {
      const auto found = std::find(spoken.begin(), spoken.end(), trim(offer));
      if (found != spoken.end()) return *found;
    }
  }
  return refusal(400, "X-Stream-Protocol-Version must offer " + join(spoken, " or "));
}

}  // namespace minion::executor::server
