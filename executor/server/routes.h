// Which route a request is for, and what permission that takes. No I/O.
#pragma once

#include <string>
#include <vector>

#include "common/http/request_decoder.h"
#include "common/http/url.h"

namespace minion::executor::server {

enum class Route {
  kHealth,
  kPods,
  kMinionMetrics,
  kResourceMetrics,
  kCadvisorMetrics,
  kProbeMetrics,
  kStatsSummary,
  kLogs,
  kExec,
  kAttach,
  kPortForward
};

// The names in a request's path. Those that the route does not have are empty.
struct PathParams {
  std::string pod_namespace;
  std::string pod;
  std::string uid;  // Most clients leave it out.
  std::string container;
};

struct RoutedRequest {
  Route route = Route::kHealth;
  PathParams params;
  http::QueryParameters query;
};

http::OrRefusal<RoutedRequest> route_request(const http::ServerRequest& request);

// Whether the query has that parameter, with a value other than 0 or false.
bool is_set(const RoutedRequest& request, std::string_view name);

// A verb on subresources of this Node. Any one of the subresources is enough.
struct Permission {
  std::string verb;
  std::vector<std::string> subresources;
};

Permission permission_for(Route route);

}  // namespace minion::executor::server
