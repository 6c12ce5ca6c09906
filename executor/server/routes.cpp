#include "executor/server/routes.h"

#include <array>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

struct RoutePattern {
  Route route;
  std::string_view prefix;
  std::size_t names = 0;  // How many names follow: a namespace, a pod, and perhaps a container.
  bool upgrades = false;  // Such a route also takes POST, and a UID after the pod.
};

constexpr std::array<RoutePattern, 11> kRoutes{{
    {Route::kHealth, "/healthz"},
    {Route::kPods, "/pods"},
    {Route::kMinionMetrics, "/metrics"},
    {Route::kResourceMetrics, "/metrics/resource"},
    {Route::kCadvisorMetrics, "/metrics/cadvisor"},
    {Route::kProbeMetrics, "/metrics/probes"},
    {Route::kStatsSummary, "/stats/summary"},
    {Route::kLogs, "/containerLogs", 3},
    {Route::kExec, "/exec", 3, true},
    {Route::kAttach, "/attach", 3, true},
    {Route::kPortForward, "/portForward", 2, true},
}};

// The names are not unescaped, since those of Kubernetes hold nothing that a client would escape.
std::optional<PathParams> match(const RoutePattern& pattern, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.starts_with(pattern.prefix)) return std::nullopt;
  path.remove_prefix(pattern.prefix.size());
  if (pattern.names == 0) return path.empty() ? std::optional(PathParams()) : std::nullopt;
  if (!path.starts_with('/')) return std::nullopt;
  std::vector<std::string> names = split(path.substr(1), '/');
  const bool has_uid = pattern.upgrades && names.size() == pattern.names + 1;
  if (!has_uid && names.size() != pattern.names) return std::nullopt;
  return PathParams{names[0], names[1], has_uid ? names[2] : "",
                    pattern.names == 3 ? names.back() : ""};
}

}  // namespace

http::OrRefusal<RoutedRequest> route_request(const http::ServerRequest& request) {
  for (const RoutePattern& pattern : kRoutes) {
    auto params = match(pattern, request.path);
    if (!params) continue;
    if (request.method != "GET" && !(pattern.upgrades && request.method == "POST")) {
      return http::refuse(http::kMethodNotAllowed, "{} does not take {}", pattern.prefix,
                          request.method);
    }
    auto query = http::parse_query(request.query);
    if (!query) return http::refuse(http::kBadRequest, "{}", query.error().message);
    return RoutedRequest{pattern.route, std::move(*params), std::move(*query)};
  }
  return http::refuse(http::kNotFound, "Minion does not serve {}", printable(request.path));
}

bool is_set(const RoutedRequest& request, std::string_view name) {
  const std::string value = to_lower(http::find_parameter(request.query, name));
  return !value.empty() && value != "0" && value != "false";
}

Permission permission_for(Route route) {
  switch (route) {
    case Route::kPods: return {"get", {"pods", "proxy"}};
    case Route::kMinionMetrics:
    case Route::kResourceMetrics:
    case Route::kCadvisorMetrics:
    case Route::kProbeMetrics: return {"get", {"metrics"}};
    case Route::kStatsSummary: return {"get", {"stats"}};
    case Route::kHealth:
    case Route::kLogs: return {"get", {"proxy"}};
    case Route::kExec:
    case Route::kAttach:
    case Route::kPortForward: break;
  }
  // Even a GET needs `create`. Otherwise the right to read would be the right to run commands.
  return {"create", {"proxy"}};
}

}  // namespace minion::executor::server
