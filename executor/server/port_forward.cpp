// kubectl port-forward. For each connection the client opens a stream for errors and then one for
// data, both with the same requestID. A WebSocket has one connection for each port in its query.
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <map>

#include "common/base/race.h"
#include "common/base/strings.h"
#include "executor/runtime/processes.h"
#include "executor/server/handlers.h"
#include "executor/server/pod_lookup.h"
#include "executor/server/session.h"
#include "executor/server/stream_options.h"

namespace minion::executor::server {
namespace {

constexpr std::size_t kMostHalfOpen = 256;
constexpr std::size_t kLongestRequestId = 64;
constexpr Duration kTimeToConnect = 5s;
constexpr int kSlotsPerTunnel = 2;

using SharedSocket = std::shared_ptr<http::Socket>;

Task<Result<SharedSocket>> dial(Loop& loop, Fd fd, std::string ip, std::int64_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(ip.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    co_return fail("the pod has no address");
  }
  const std::shared_ptr<addrinfo> address(found, freeaddrinfo);
  const int on = 1;
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Loopback's segments are so large that buffers this small would mostly wait for
  // acknowledgements.
  const int segment = 8 * 1024;
  setsockopt(fd.get(), IPPROTO_TCP, TCP_MAXSEG, &segment, sizeof segment);
  http::limit_buffers(fd.get(), kibibytes(64));
  auto socket = std::make_shared<http::Socket>(loop, std::move(fd));
  const auto made = co_await socket->connect(found->ai_addr, found->ai_addrlen, kTimeToConnect);
  if (!made) co_return fail(made.error());
  co_return socket;
}

// Each channel begins with its port, in little-endian order.
std::vector<Channel> port_channels(const std::vector<int>& ports) {
  std::vector<Channel> channels;
  for (const int port : ports) {
    const auto data = static_cast<int>(channels.size());
    const std::string greeting{static_cast<char>(port), static_cast<char>(port >> 8)};
    for (const auto& [number, type] : {std::pair(data + 1, "error"), std::pair(data, "data")}) {
      const http::Headers headers{{"streamType", type},
                                  {"requestID", std::to_string(data)},
                                  {"port", std::to_string(port)}};
      channels.push_back({number, headers, true, greeting});
    }
  }
  return channels;
}

class PortForwarder {
 public:
  PortForwarder(const HandlerContext& context, http::Exchange& exchange, Session& session,
                const NodePod& pod)
      : context_(context),
        exchange_(exchange),
        owner_{pod.pod->meta.ns, pod.pod->meta.name},
        pod_(pod.pod->meta.uid),
        pod_ip_(pod.status.pod_ip),
        session_(session) {}

  Task<> run() { return race(context_.loop, dispatch(), until_broken(context_.loop, session_)); }

 private:
  struct Tunnel {
    RequestLimiter::Permit permit;
    StreamId errors = 0;
    SharedSocket socket;
    Job replies;
  };

  // With no flow control, a connection that takes no data holds up the others of this session.
  Task<> dispatch() {
    for (;;) {
      auto event = co_await session_.receive();
      if (!event) co_return;
      if (event->type == StreamEvent::Type::kOpen) {
        co_await open(*event);
      } else if (event->type == StreamEvent::Type::kReset) {
        co_await reset(event->stream);
      } else if (const SharedSocket socket = socket_of(event->stream)) {
        // If the pod has closed it, copy_replies() finds out.
        std::ignore = co_await socket->write(std::move(event->data));
        if (event->last) socket->finish_writing();
      }
    }
  }

  SharedSocket socket_of(StreamId data) const {
    const auto found = tunnels_.find(data);
    return found != tunnels_.end() ? found->second.socket : nullptr;
  }

  Task<> open(const StreamEvent& opening) {
    const std::string type = http::find_header(opening.headers, "streamType");
    const std::string request_id = http::find_header(opening.headers, "requestID");
    if (type == "error" && half_open_.size() < kMostHalfOpen &&
        request_id.size() <= kLongestRequestId &&
        half_open_.emplace(request_id, opening.stream).second) {
      co_return co_await session_.accept(opening.stream);
    }
    if (type != "data" || !half_open_.contains(request_id) || tunnels_.contains(opening.stream)) {
      co_return co_await session_.refuse(opening.stream);
    }
    const StreamId errors = half_open_.extract(request_id).mapped();
    co_await session_.accept(opening.stream);
    const std::string port = http::find_header(opening.headers, "port");
    const auto opened = co_await open_tunnel(opening, errors, port);
    if (opened) co_return;
    const std::string message = fmt::format("error forwarding port {} to pod {}: {}",
                                            printable(port), pod_, opened.error().message);
    co_await session_.finish(errors, message);
    co_await session_.finish(opening.stream, "");
  }

  http::OrRefusal<RequestLimiter::Permit> acquire_slots() {
    return context_.limiter.acquire(owner_, kSlotsPerTunnel, [this] { exchange_.abort(); });
  }

  Task<Result<>> open_tunnel(const StreamEvent& opening, StreamId errors, std::string port) {
    const std::int64_t number = parse_integer(port).value_or(0);
    if (number < 1 || number > UINT16_MAX) co_return fail("that is not a port");
    const auto permit = acquire_slots();
    if (!permit) co_return fail("{}", permit.error().message);
    const auto socket = co_await connect(number);
    if (!socket) co_return fail(socket.error());
    if (opening.last) (*socket)->finish_writing();
    Job replies(context_.loop, copy_replies(opening.stream, errors, *socket));
    tunnels_[opening.stream] = {*permit, errors, *socket, std::move(replies)};
    co_return Result<>();
  }

  // It connects from inside the pod's network namespace where it can, so that it also reaches a
  // server that listens only on the pod's loopback.
  Task<Result<SharedSocket>> connect(std::int64_t port) {
    ContainerId sandbox;
    for (const Container& container : context_.runtime.observed().of(pod_)) {
      const bool runs = container.state == Container::State::kRunning;
      if (runs && container.identity.is_sandbox()) sandbox = container.id;
    }
    if (sandbox.str().empty()) co_return fail("the pod is not running");
    const Runtime::Location place = context_.runtime.locate(sandbox);

    auto inside = open_socket_in(place.pid, place.cgroup, AF_INET);
    if (!inside) {
      const int family = pod_ip_.find(':') == std::string::npos ? AF_INET : AF_INET6;
      Fd outside(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      if (!outside) co_return fail_errno("cannot open a socket");
      co_return co_await dial(context_.loop, std::move(outside), pod_ip_, port);
    }
    const auto over_ipv4 = co_await dial(context_.loop, std::move(*inside), "127.0.0.1", port);
    if (over_ipv4) co_return over_ipv4;
    inside = open_socket_in(place.pid, place.cgroup, AF_INET6);
    if (!inside) co_return over_ipv4;
    const auto over_ipv6 = co_await dial(context_.loop, std::move(*inside), "::1", port);
    if (over_ipv6) co_return over_ipv6;
    co_return over_ipv4;
  }

  // The client is told that a broken connection was closed, since after any error kubectl drops all
  // of its other connections.
  Task<> copy_replies(StreamId data, StreamId errors, SharedSocket socket) {
    for (;;) {
      auto bytes = co_await socket->read();
      if (!bytes || bytes->empty()) break;
      co_await session_.send(data, std::move(*bytes));
    }
    socket->abort();
    co_await session_.finish(data, "");
    co_await session_.finish(errors, "");
    tunnels_.erase(data);
  }

  Task<> reset(StreamId stream) {
    std::erase_if(half_open_, [stream](const auto& entry) { return entry.second == stream; });
    if (!tunnels_.contains(stream)) co_return;
    const StreamId errors = tunnels_.extract(stream).mapped().errors;
    co_await session_.finish(errors, "");
  }

  const HandlerContext& context_;
  http::Exchange& exchange_;
  RequestLimiter::Owner owner_;
  kube::Uid pod_;
  std::string pod_ip_;
  Session& session_;
  std::map<std::string, StreamId> half_open_;  // Error streams, by requestID.
  std::map<StreamId, Tunnel> tunnels_;         // By data stream.
};

}  // namespace

Task<http::OrRefusal<>> serve_port_forward(const HandlerContext& context, http::Exchange& exchange,
                                           const RoutedRequest& request) {
  const auto protocol = choose_protocol(request.route, exchange.request().headers);
  if (!protocol) co_return http::refuse(protocol.error());
  const auto pod = find_pod(context.pods(), request.params);
  if (!pod) co_return http::refuse(pod.error());
  http::OrRefusal<std::vector<Channel>> channels;
  if (protocol->is_websocket()) channels = parse_forwarded_ports(request).map(port_channels);
  if (!channels) co_return http::refuse(channels.error());
  const auto session = co_await open_session(context.loop, exchange, *protocol, *channels);
  if (!session) co_return http::refuse(session.error());
  exchange.clear_deadline();
  PortForwarder forwarder(context, exchange, **session, *pod);
  co_await forwarder.run();
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
