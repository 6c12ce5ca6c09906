#include "executor/server/dispatcher.h"

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

// The kernel's buffer for each direction of a log's connection. It keeps a log within one slot.
constexpr Bytes kLogBuffers = kibibytes(32);

int slots_for(Route route) {
  switch (route) {
    case Route::kLogs: return 1;
    // The reply has an entry for each pod.
    case Route::kPods:
    case Route::kMinionMetrics:
    case Route::kResourceMetrics:
    case Route::kCadvisorMetrics:
    case Route::kProbeMetrics:
    case Route::kStatsSummary: return 8;
    case Route::kHealth:
    case Route::kExec:
    case Route::kAttach:
    case Route::kPortForward: break;
  }
  return 4;
}

// The API server shows a refused log as it is, but tries to read a refused upgrade as YAML. Text
// with a colon in it would then reach the user as "unknown error", so that refusal is a Status.
http::Reply refusal_reply(const http::Refusal& refusal, const http::Headers& request_headers) {
  if (http::find_header(request_headers, "Upgrade").empty()) {
    return {refusal.status, refusal.message, "text/plain"};
  }
  const Json status = Json::object({{"kind", "Status"},
                                    {"apiVersion", "v1"},
                                    {"status", "Failure"},
                                    {"message", refusal.message},
                                    {"code", static_cast<int>(refusal.status)}});
  return {refusal.status, status.dump(), "application/json"};
}

}  // namespace

Dispatcher::Dispatcher(const Options& options, std::string node_name, kube::Client& api,
                       Runtime& runtime, ListPods pods, FindPodDirectory pod_directory,
                       stats::Collector& stats)
    : options_(options),
      access_(api),
      limiter_([this] { return unfinished_pods(); }),
      context_{api.loop(),
               runtime,
               std::move(node_name),
               std::move(pods),
               limiter_,
               std::move(pod_directory),
               stats} {}

Task<> Dispatcher::serve(http::Exchange& exchange) {
  RequestLimiter::Permit permit;
  const auto answered = co_await answer(exchange, permit);
  if (!answered) {
    log::debug("the node's API: {}", answered.error().message);
    exchange.set_deadline(kTimeToLeave);
    http::Reply reply = refusal_reply(answered.error(), exchange.request().headers);
    co_await send_reply(exchange, std::move(reply));
  }
  // The connection takes memory until it is closed, so it keeps its slots until then.
  co_await exchange.finish();
}

Task<http::OrRefusal<>> Dispatcher::answer(http::Exchange& exchange,
                                           RequestLimiter::Permit& permit) {
  const http::ServerRequest& request = exchange.request();
  const auto routed = route_request(request);
  if (routed && routed->route == Route::kHealth) {
    http::Reply healthy{http::kOk, "ok", "text/plain"};
    co_await send_reply(exchange, std::move(healthy));
    co_return http::OrRefusal<>();
  }
  invariant(request.certified.has_value(), "the node's API takes only TLS");
  const auto user = co_await access_.authenticate(*request.certified, request.headers);
  if (!user) co_return http::refuse(user.error());
  // Only a known user learns which routes there are.
  if (!routed) co_return http::refuse(routed.error());
  const Permission permission = permission_for(routed->route);
  const auto allowed = co_await authorize(*user, permission);
  if (!allowed) co_return allowed;

  const RequestLimiter::Owner owner{routed->params.pod_namespace, routed->params.pod};
  auto acquired =
      limiter_.acquire(owner, slots_for(routed->route), [&exchange] { exchange.abort(); });
  if (!acquired) co_return http::refuse(acquired.error());
  permit = std::move(*acquired);
  exchange.mark_authorized();
  if (routed->route == Route::kLogs) exchange.limit_buffers(kLogBuffers);
  // The query is not logged, since a command may hold secrets.
  if (permission.verb != "get") {
    log::info("{} asks for {}", printable((*user)["user"].text()), printable(request.path));
  }
  co_return co_await call_handler(exchange, *routed);
}

Task<http::OrRefusal<>> Dispatcher::authorize(kube::User user, Permission permission) {
  for (const std::string& subresource : permission.subresources) {
    const Json attributes = Json::object({{"verb", permission.verb},
                                          {"version", "v1"},
                                          {"resource", "nodes"},
                                          {"subresource", subresource},
                                          {"name", context_.node_name}});
    const auto allowed = co_await access_.allows_resource(user, attributes);
    if (!allowed) co_return http::refuse(allowed.error());
    if (*allowed) co_return http::OrRefusal<>();
  }
  co_return http::refuse(http::kForbidden, "Forbidden: {} may not {} nodes/{} of {}",
                         printable(user["user"].text()), permission.verb,
                         join(permission.subresources, " or nodes/"), context_.node_name);
}

Task<http::OrRefusal<>> Dispatcher::call_handler(http::Exchange& exchange,
                                                 const RoutedRequest& request) {
  const Route route = request.route;
  if (route == Route::kMinionMetrics)
    co_return co_await serve_minion_metrics(context_, options_, exchange);
  // Until the runtime has started, a pod that the node has not yet found would seem not to exist.
  if (context_.runtime.state() == Runtime::State::kStarting) {
    co_return http::refuse(http::kServiceUnavailable, "the node is starting; try again");
  }
  if (route == Route::kPods) co_return co_await serve_pods(context_, exchange);
  if (route == Route::kLogs) co_return co_await serve_logs(context_, exchange, request);
  if (route == Route::kPortForward)
    co_return co_await serve_port_forward(context_, exchange, request);
  if (route == Route::kExec || route == Route::kAttach) {
    co_return co_await serve_exec_or_attach(context_, exchange, request);
  }
  if (route == Route::kProbeMetrics) co_return co_await serve_probe_metrics(context_, exchange);
  co_return co_await serve_stats(context_, exchange, request);
}

std::set<RequestLimiter::Owner> Dispatcher::unfinished_pods() const {
  std::set<RequestLimiter::Owner> names;
  for (const NodePod& each : context_.pods()) {
    if (!is_terminal(each.status.phase)) names.insert({each.pod->meta.ns, each.pod->meta.name});
  }
  return names;
}

}  // namespace minion::executor::server
