#include "executor/server/calls.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

struct RoutePattern {
  Route route;
  std::string_view prefix;
  std::size_t names = 0;  // A namespace and a pod, and then perhaps a container.
  bool upgrades = false;  // These also take POST, and a UID after the pod.
};

constexpr std::array<RoutePattern, 9> kRoutes{{
    {Route::kHealth, "/healthz"},
    {Route::kPods, "/pods"},
    {Route::kOwnMetrics, "/metrics"},
    {Route::kMetrics, "/metrics/resource"},
    {Route::kSummary, "/stats/summary"},
    {Route::kLogs, "/containerLogs", 3},
    {Route::kExec, "/exec", 3, true},
    {Route::kAttach, "/attach", 3, true},
    {Route::kPortForward, "/portForward", 2, true},
}};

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

bool is_set(const Call& call, std::string_view name) {
  const std::string value = to_lower(http::find_parameter(call.query, name));
  return !value.empty() && value != "0" && value != "false";
}

Result<std::optional<std::int64_t>> number_from(std::int64_t lowest, const Call& call,
                                                std::string_view name) {
  const std::string text = http::find_parameter(call.query, name);
  const auto number = parse_integer(text);
  if (text.empty() || (number && *number >= lowest)) return number;
  return refusal(400, fmt::format("{}: \"{}\" is not a whole number from {} up", name,
                                  printable(text), lowest));
}

}  // namespace

Result<Call> parse_call(const http::ServerRequest& request) {
  for (const RoutePattern& pattern : kRoutes) {
    auto target = match(pattern, request.path);
    if (!target) continue;
    if (request.method != "GET" && !(pattern.upgrades && request.method == "POST")) {
      return refusal(405, fmt::format("{} does not take {}", pattern.prefix, request.method));
    }
    auto query = http::parse_query(request.query);
    if (!query) return fail(query.error());
    return Call{pattern.route, std::move(*target), std::move(*query)};
  }
  return refusal(404, "Minion does not serve " + printable(request.path));
}

Permission permission_for(Route route) {
  switch (route) {
    case Route::kPods: return {"get", {"pods", "proxy"}};
    case Route::kOwnMetrics:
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
  if (const std::string time = http::find_parameter(call.query, "sinceTime"); !time.empty()) {
    if (*seconds) return refusal(400, "give sinceSeconds or sinceTime, not both");
    options.query.since = parse_time(time);
    if (!options.query.since) {
      return refusal(400,
                     fmt::format("sinceTime: \"{}\" is not an RFC 3339 time", printable(time)));
    }
  }
  if (const std::string stream = http::find_parameter(call.query, "stream");
      !stream.empty() && stream != "All") {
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
