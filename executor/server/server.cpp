#include "executor/server/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

#include "common/base/metrics.h"
#include "common/base/strings.h"
#include "common/kube/access.h"
#include "executor/server/accept_queue.h"
#include "executor/server/meter.h"
#include "executor/server/pod_list.h"

namespace minion::executor::server {
namespace {

// The kernel's buffers for a connection, in each direction.
constexpr Bytes kUsualBuffers = kibibytes(96);
constexpr Bytes kLogBuffers = kibibytes(32);
constexpr Bytes kQueuedBuffers = kibibytes(8);  // Room for the first message of a handshake.

constexpr Duration kTimeToAsk = 10s;  // For the handshake and the request.
constexpr Duration kTimeToAnswer = 1min;
constexpr Duration kTimeToLeave = 5s;
constexpr Duration kBetweenUpkeeps = 5s;

// An accepted socket inherits all of this.
void tune_listener(int listener) {
  const auto set = [listener](int level, int option, int value) {
    setsockopt(listener, level, option, &value, sizeof value);
  };
  http::limit_buffers(listener, kUsualBuffers);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A stream may be silent for days, but not with a peer that has vanished.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

int seats_for(Route route) {
  if (route == Route::kLogs) return 1;
  // These hold an entry for each pod.
  if (route == Route::kPods || route == Route::kOwnMetrics || route == Route::kMetrics ||
      route == Route::kSummary) {
    return 8;
  }
  return 4;
}

// The address without its port, as bytes.
std::string host_of(const sockaddr_storage& peer) {
  if (peer.ss_family == AF_INET) {
    const in_addr& host = reinterpret_cast<const sockaddr_in&>(peer).sin_addr;
    return {reinterpret_cast<const char*>(&host), sizeof host};
  }
  const in6_addr& host = reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr;
  return {reinterpret_cast<const char*>(&host), sizeof host};
}

Bytes unread_bytes(const Fd& socket) {
  int count = 0;
  ioctl(socket.get(), FIONREAD, &count);
  return Bytes(count);
}

class HttpsServer final : public Server {
 public:
  HttpsServer(const Options& options, const contract::NodeIdentity& node, kube::Client& api,
              Runtime& runtime, ListPods pods)
      : options_(options),
        address_(!options.address.empty()                 ? options.address
                 : node.ip.find(':') == std::string::npos ? "0.0.0.0"
                                                          : "::"),
        api_(api),
        site_{api.loop(), runtime, node.name, std::move(pods),
              Seats([this] { return unfinished_pods(); })},
        certificates_(options.files, {node.name, node.ip}, "the node's API"),
        access_(api),
        meter_(site_),
        next_upkeep_(api.loop()),
        pause_(api.loop()),
        next_start_(api.loop()) {
    keep_up();
  }

  std::string problem() const override {
    return listening_.active() ? listening_.problem() : certificates_.problem();
  }

 private:
  using Number = AcceptQueue::Number;

  void keep_up();
  Result<> listen();
  void resume_accepting();
  void accept_one();
  void start_next();
  void close(Number connection);
  std::set<Seats::Holder> unfinished_pods() const;

  Task<> serve(Fd fd, Number connection);
  Task<Result<>> answer(http::TlsSocket& socket, Exchange& exchange, Number connection,
                        Seats::Ticket& seats);
  Task<Result<>> authorize(kube::User user, Permission permission);
  Task<Result<>> route(Exchange& exchange, const Call& call, const http::Headers& headers);
  Task<Result<>> serve_pods(Exchange& exchange) const;
  Task<Result<>> serve_own_metrics(Exchange& exchange) const;
  Task<Result<>> serve_usage(Exchange& exchange, Route route);

  const Options& options_;
  std::string address_;
  kube::Client& api_;
  Site site_;
  http::Certificates certificates_;
  kube::Access access_;
  Meter meter_;
  log::Trouble listening_{"serving the node's API"};
  Fd listener_;
  std::optional<FdWatch> watch_;
  Timer next_upkeep_;
  Timer pause_;
  Timer next_start_;
  AcceptQueue queue_;
  std::map<Number, Fd> queued_;
  std::map<Number, Job> connections_;
};

void HttpsServer::keep_up() {
  next_upkeep_.after(kBetweenUpkeeps, [this] { keep_up(); });
  certificates_.refresh(api_.config().tls.ca_pem);
  if (listener_ || !certificates_.context()) return;
  const auto listening = listen();
  if (listening) return listening_.clear();
  listening_.report(fmt::format(
      "kubectl logs, exec and port-forward do not work on this node: {}; choose another {}",
      listening.error().message,
      listening.error().is_errno(EADDRNOTAVAIL) ? "--address" : "--port"));
}

Result<> HttpsServer::listen() {
  auto listener = http::open_listener(address_, options_.port);
  if (!listener) return fail(listener.error());
  listener_ = std::move(*listener);
  tune_listener(listener_.get());
  watch_.emplace(site_.loop, listener_.get());
  resume_accepting();
  log::info("the node's API listens on {} port {}", address_, options_.port);
  return {};
}

void HttpsServer::resume_accepting() {
  watch_->on_readable([this] { accept_one(); });
}

// One for each turn of the loop, so that a crowd's handshakes do not hold up the pods.
void HttpsServer::accept_one() {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Fd client(accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer), &size,
                    SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!client && errno == EAGAIN) return;
  if (!client) {
    // With no descriptor, the listener would stay readable and spin the loop.
    watch_->on_readable(nullptr);
    return pause_.after(20ms, [this] { resume_accepting(); });
  }
  const Number connection = queue_.add(host_of(peer));
  queued_.emplace(connection, std::move(client));
  start_next();
  if (const auto waiting = queued_.find(connection); waiting != queued_.end()) {
    http::limit_buffers(waiting->second.get(), kQueuedBuffers);
    if (unread_bytes(waiting->second) > kQueuedBuffers) close(connection);
  }
}

void HttpsServer::start_next() {
  const AcceptQueue::Step step = queue_.next(Clock::now());
  if (step.close) close(*step.close);
  if (step.start) {
    Fd client = std::move(queued_.extract(*step.start).mapped());
    connections_.emplace(*step.start, Job(site_.loop, serve(std::move(client), *step.start)));
  }
  if (!queued_.empty()) next_start_.after(step.start ? 0ms : 20ms, [this] { start_next(); });
}

void HttpsServer::close(Number connection) {
  queue_.remove(connection);
  queued_.erase(connection);
  connections_.erase(connection);
}

std::set<Seats::Holder> HttpsServer::unfinished_pods() const {
  std::set<Seats::Holder> names;
  for (const NodePod& each : site_.pods()) {
    if (!is_terminal(each.status.phase)) names.insert({each.pod->meta.ns, each.pod->meta.name});
  }
  return names;
}

Task<> HttpsServer::serve(Fd fd, Number connection) {
  const int descriptor = fd.get();
  http::TlsSocket socket(site_.loop, std::move(fd), certificates_.context());
  Exchange exchange(site_.loop, socket, descriptor, [this, connection] { close(connection); });
  exchange.limit_buffers(kUsualBuffers);
  Seats::Ticket seats;
  exchange.allow(kTimeToAsk);
  auto outcome = co_await socket.handshake();
  if (outcome) {
    outcome = co_await answer(socket, exchange, connection, seats);
    exchange.allow(kTimeToLeave);
    if (!outcome && http::status_of(outcome.error()) != 0 && !exchange.answered()) {
      std::ignore = co_await exchange.refuse(outcome.error());
    }
    // Closing with unread input resets the connection, which can cost the client its reply.
    socket.finish_writing();
    co_await socket.discard_until_closed();
  }
  if (!outcome) log::debug("the node's API: {}", outcome.error().message);
  close(connection);
}

Task<Result<>> HttpsServer::answer(http::TlsSocket& socket, Exchange& exchange, Number connection,
                                   Seats::Ticket& seats) {
  const auto request = co_await exchange.read_request();
  if (!request) co_return fail(request.error());
  exchange.allow(kTimeToAnswer);
  const auto call = parse_call(*request);
  if (call && call->route == Route::kHealth) {
    Task<Result<>> replying = exchange.reply(200, "ok");
    co_return co_await replying;
  }
  const auto certified = socket.certified_user(certificates_.authorities());
  const auto user = co_await access_.authenticate(certified, request->headers);
  if (!user) co_return fail(user.error());
  if (!call) co_return fail(call.error());
  const Permission permission = permission_for(call->route);
  const auto allowed = co_await authorize(*user, permission);
  if (!allowed) co_return allowed;

  const Seats::Holder holder{call->target.pod_namespace, call->target.pod};
  const auto taken =
      site_.seats.take(holder, seats_for(call->route), [&exchange] { exchange.cut_off(); });
  if (!taken) co_return fail(taken.error());
  seats = *taken;
  queue_.remove(connection);
  if (call->route == Route::kLogs) exchange.limit_buffers(kLogBuffers);
  // Not the query, since a command may hold secrets.
  if (permission.verb != "get") {
    log::info("{} asks for {}", printable((*user)["user"].text()), printable(request->path));
  }
  co_return co_await route(exchange, *call, request->headers);
}

Task<Result<>> HttpsServer::authorize(kube::User user, Permission permission) {
  for (const std::string& subresource : permission.subresources) {
    const Json attributes = Json::object({{"verb", permission.verb},
                                          {"version", "v1"},
                                          {"resource", "nodes"},
                                          {"subresource", subresource},
                                          {"name", site_.node_name}});
    const auto allowed = co_await access_.allows_resource(user, attributes);
    if (!allowed) co_return fail(allowed.error());
    if (*allowed) co_return Result<>();
  }
  co_return refusal(403, fmt::format("Forbidden: {} may not {} nodes/{} of {}",
                                     printable(user["user"].text()), permission.verb,
                                     join(permission.subresources, " or nodes/"), site_.node_name));
}

Task<Result<>> HttpsServer::route(Exchange& exchange, const Call& call,
                                  const http::Headers& headers) {
  if (call.route == Route::kOwnMetrics) co_return co_await serve_own_metrics(exchange);
  // Until then a missing pod would seem not to exist.
  if (site_.runtime.state() == Runtime::State::kStarting) {
    co_return refusal(503, "the node is starting; try again");
  }
  if (call.route == Route::kPods) co_return co_await serve_pods(exchange);
  if (call.route == Route::kLogs) co_return co_await serve_logs(site_, exchange, call);
  if (call.route == Route::kMetrics || call.route == Route::kSummary) {
    co_return co_await serve_usage(exchange, call.route);
  }
  const auto protocol = choose_protocol(call.route, headers);
  if (!protocol) co_return fail(protocol.error());
  if (call.route == Route::kPortForward) {
    co_return co_await serve_port_forward(site_, exchange, call, *protocol);
  }
  co_return co_await serve_terminal(site_, exchange, call, *protocol);
}

Task<Result<>> HttpsServer::serve_pods(Exchange& exchange) const {
  const std::vector<NodePod> pods = site_.pods();
  auto sent = co_await exchange.begin("application/json");
  std::string text = R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)";
  for (std::size_t i = 0; sent && i < pods.size(); ++i) {
    text += encode_pod(pods[i]).dump() + (i + 1 < pods.size() ? "," : "");
    sent = co_await exchange.send(text);
    text.clear();
    co_await sleep(site_.loop, 0s);
  }
  text += "]}\n";
  if (sent) sent = co_await exchange.send(text);
  if (sent) sent = co_await exchange.end();
  co_return sent;
}

Task<Result<>> HttpsServer::serve_own_metrics(Exchange& exchange) const {
  const auto text = co_await options_.metrics(site_.loop);
  if (!text) co_return refusal(503, text.error().message);
  co_return co_await exchange.reply(200, *text, Metrics::kContentType);
}

Task<Result<>> HttpsServer::serve_usage(Exchange& exchange, Route route) {
  const NodeUsage usage = co_await meter_.read();
  const bool as_json = route == Route::kSummary;
  const std::string text = as_json ? stats_summary(usage).dump() + "\n" : resource_metrics(usage);
  const std::string_view type = as_json ? "application/json" : "text/plain; version=0.0.4";
  auto sent = co_await exchange.begin(type);
  if (sent) sent = co_await exchange.send(text);
  if (sent) sent = co_await exchange.end();
  co_return sent;
}

}  // namespace

std::unique_ptr<Server> Server::start(const Options& options, const contract::NodeIdentity& node,
                                      kube::Client& api, Runtime& runtime, ListPods pods) {
  return std::make_unique<HttpsServer>(options, node, api, runtime, std::move(pods));
}

}  // namespace minion::executor::server
