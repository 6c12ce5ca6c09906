#include "proxy/health_server.h"

#include <sys/socket.h>

#include <cerrno>

#include "common/base/descriptor_limit.h"
#include "common/base/json.h"
#include "common/base/within.h"
#include "common/net/sockets.h"
#include "proxy/descriptors.h"

namespace minion::proxy {
namespace {

// One more takes the place of the oldest, so that idle clients keep no load balancer waiting.
constexpr std::size_t kMostHealthClients = 128;
constexpr int kMostHealthClientsAtOnce = 8;
constexpr Duration kLongestHealthCheck = 5s;
constexpr Bytes kLongestHealthRequest = kibibytes(8);
constexpr Duration kListenRetryInterval = 2s;

Result<Fd> open_health_listener(const Frontend& frontend) {
  Fd socket = unless_reserved(open_socket(Protocol::kTcp));
  if (socket) http::limit_buffers(socket.get(), kLongestHealthRequest);
  if (socket && set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) &&
      bind_to(socket, frontend.address) && listen(socket.get(), kMostHealthClients) == 0) {
    return socket;
  }
  return fail_errno("cannot listen on {}", frontend);
}

}  // namespace

http::Reply health_reply(const HealthCheck& check, bool proxy_is_healthy) {
  const std::size_t slash = check.service.find('/');
  const Json service = Json::object(
      {{"namespace", check.service.substr(0, slash)}, {"name", check.service.substr(slash + 1)}});
  const Json body =
      Json::object({{"service", service},
                    {"localEndpoints", static_cast<std::int64_t>(check.local_endpoints)},
                    {"serviceProxyHealthy", proxy_is_healthy}});
  return {.status =
              check.local_endpoints > 0 && proxy_is_healthy ? http::kOk : http::kServiceUnavailable,
          .body = body.dump(),
          .content_type = "application/json",
          .headers = {{"X-Content-Type-Options", "nosniff"},
                      {"X-Load-Balancing-Endpoint-Weight", std::to_string(check.local_endpoints)}}};
}

HealthServer::HealthServer(Loop& loop, std::function<bool()> proxy_is_healthy)
    : loop_(loop), proxy_is_healthy_(std::move(proxy_is_healthy)), retry_timer_(loop) {
  raise_descriptor_limit();
}

void HealthServer::take_checks(RouteChanges& changes) {
  bool has_new = false;
  for (auto& [frontend, route] : changes) {
    if (!route || route->kind != FrontendKind::kHealthCheck) {
      listeners_.erase(frontend);
      continue;
    }
    has_new = has_new || !listeners_.contains(frontend);
    listeners_[frontend].check = std::exchange(route, nullptr)->health_check;
  }
  // By then a data plane has closed what it had on the same port.
  if (has_new) retry_timer_.after(0s, [this] { open_missing_listeners(); });
}

void HealthServer::open_missing_listeners() {
  std::string problem;
  for (auto& [frontend, listener] : listeners_) {
    if (listener.watch) continue;
    if (!listener.socket) {
      Result<Fd> opened = open_health_listener(frontend);
      if (!opened) {
        problem = fmt::format("{}, so the Service {} fails its health checks here; free the port",
                              opened.error().message, listener.check.service);
        continue;
      }
      listener.socket = std::move(*opened);
    }
    watch(frontend, listener);
  }
  if (problem.empty()) return bind_warning_.clear();
  bind_warning_.report(problem);
  retry_timer_.after(kListenRetryInterval, [this] { open_missing_listeners(); });
}

void HealthServer::watch(const Frontend& frontend, Listener& listener) {
  listener.watch.emplace(loop_, listener.socket.get());
  listener.watch->on_readable([this, frontend, &listener] { accept_clients(frontend, listener); });
}

void HealthServer::accept_clients(const Frontend& frontend, Listener& listener) {
  for (int count = 0; count < kMostHealthClientsAtOnce; ++count) {
    Fd client = unless_reserved(
        Fd(accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
    if (!client && (errno == EAGAIN || errno == ECONNABORTED)) return;
    if (!client) {
      // When descriptors have run out, the listener stays readable and would spin the loop.
      if (!retry_timer_.pending()) retry_timer_.after(100ms, [this] { open_missing_listeners(); });
      return listener.watch.reset();
    }
    if (connections_.size() == kMostHealthClients) connections_.erase(connections_.begin());
    const std::uint64_t id = ++last_id_;
    connections_[id] = Job(loop_, serve(id, std::move(client), frontend));
  }
}

Task<> HealthServer::serve(std::uint64_t id, Fd client, Frontend frontend) {
  Task<Result<>> answering = answer(id, std::move(client), frontend);
  std::ignore = co_await within(loop_, kLongestHealthCheck, std::move(answering));
  connections_.erase(id);
}

Task<Result<>> HealthServer::answer(std::uint64_t id, Fd client, Frontend frontend) {
  http::Socket socket(loop_, std::move(client));
  http::RequestDecoder decoder(kLongestHealthRequest, kLongestHealthRequest);
  http::OrRefusal<std::optional<http::ServerRequest>> request;
  while (request && !*request) {
    const Result<std::string> bytes = co_await socket.read();
    if (!bytes || bytes->empty()) co_return fail("the client has left");
    request = decoder.feed(*bytes);
  }
  const auto listener = listeners_.find(frontend);
  if (listener == listeners_.end()) co_return fail("the Service is gone");
  http::Reply reply = request ? health_reply(listener->second.check, proxy_is_healthy_())
                              : http::to_reply(request.error());
  http::Exchange exchange(loop_, socket, request ? std::move(**request) : http::ServerRequest(), "",
                          {.write_stall = kLongestHealthCheck,
                           .linger = 1s,
                           .close = [this, id] { connections_.erase(id); },
                           .on_progress = [] {}});
  const Result<> sent = co_await exchange.reply(std::move(reply));
  co_await exchange.finish();
  co_return sent;
}

}  // namespace minion::proxy
