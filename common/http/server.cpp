#include "common/http/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "common/base/within.h"
#include "common/http/certificates.h"

namespace minion::http {
namespace {

// After this many the server gives the loop a turn, so that the new connections are served.
constexpr std::size_t kMostAcceptedAtOnce = 16;
// The kernel's buffers for a connection in the AcceptQueue. They hold the start of a handshake.
constexpr Bytes kQueuedBuffers = kibibytes(8);
constexpr int kMostUnsentBytes = 32 << 10;

void set_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

// An accepted socket inherits all of this.
void tune_listener(const Fd& listener, const ServerLimits& limits) {
  if (limits.socket_buffers) limit_buffers(listener.get(), *limits.socket_buffers);
  set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1);
  // A stream may be silent for days. The kernel ends it 90 s after its peer has vanished.
  set_option(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(listener, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(listener, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(listener, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

Bytes unread_bytes(const Fd& socket) {
  int count = 0;
  ioctl(socket.get(), FIONREAD, &count);
  return Bytes(count);
}

Task<bool> begins_with_tls(Loop& loop, int fd) {
  constexpr char kHandshakeRecord = 0x16;
  Wakeup readable;
  FdWatch watch(loop, fd);
  watch.on_readable([&] { readable.notify(); });
  char first = 0;
  while (recv(fd, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN) co_await readable.wait();
  co_return first == kHandshakeRecord;
}

// What has come from a client so far.
struct IncomingRequest {
  std::unique_ptr<Socket> socket;  // Set after the handshake, when a reply becomes possible.
  OrRefusal<ServerRequest> request = refuse(kRequestTimeout, "the request took too long to arrive");
  std::string unread;
};

// Fails if there is nobody to reply to.
Task<Result<>> read_request(Loop& loop, Fd accepted, const ServerLimits& limits, ServerTls tls,
                            IncomingRequest& incoming) {
  bool secure = tls.certificates != nullptr && tls.certificates->context();
  if (tls.required && !secure) co_return fail("the server has no certificate");
  if (secure && !tls.required) secure = co_await begins_with_tls(loop, accepted.get());
  const TlsSocket* secured = nullptr;
  if (secure) {
    auto socket =
        std::make_unique<TlsSocket>(loop, std::move(accepted), tls.certificates->context());
    const auto greeted = co_await socket->handshake();
    if (!greeted) co_return greeted;
    secured = socket.get();
    incoming.socket = std::move(socket);
  } else {
    incoming.socket = std::make_unique<Socket>(loop, std::move(accepted));
  }

  RequestDecoder decoder(limits.head, limits.body);
  OrRefusal<std::optional<ServerRequest>> decoded;
  while (decoded && !*decoded) {
    const auto bytes = co_await incoming.socket->read();
    if (!bytes) co_return fail(bytes.error());
    if (bytes->empty()) co_return fail("the client has left");
    decoded = decoder.feed(*bytes);
  }
  if (!decoded) {
    incoming.request = refuse(decoded.error());
    co_return Result<>();
  }
  incoming.request = std::move(**decoded);
  incoming.unread = decoder.take_rest();
  if (secured != nullptr) {
    incoming.request->certified = secured->certified_user(tls.certificates->authorities());
  }
  co_return Result<>();
}

Task<> send_whole_reply(const Server::ReplyHandler& handler, Exchange& exchange) {
  ServerRequest request = exchange.request();
  if (request.method == "HEAD") request.method = "GET";
  Reply reply = co_await handler(std::move(request));
  std::ignore = co_await exchange.reply(std::move(reply));
}

Task<Reply> ready_reply(Reply reply) {
  co_return reply;
}

}  // namespace

Server::Server(Loop& loop, Fd listener, Handler handler, ServerLimits limits, ServerTls tls)
    : loop_(loop),
      handler_(std::move(handler)),
      limits_(limits),
      tls_(tls),
      listener_(std::move(listener)),
      watch_(loop, listener_.get()),
      accept_pause_(loop),
      next_queue_step_(loop) {
  tune_listener(listener_, limits_);
  resume_accepting();
}

Server::Server(Loop& loop, Fd listener, ReplyHandler handler, ServerLimits limits, ServerTls tls)
    : Server(
          loop, std::move(listener),
          [answer = std::move(handler)](Exchange& exchange) {
            return send_whole_reply(answer, exchange);
          },
          limits, tls) {}

Result<std::unique_ptr<Server>> Server::listen(Loop& loop, const std::string& address, int port,
                                               ImmediateHandler handler, ServerLimits limits) {
  auto listener = open_listener(address, port);
  if (!listener) return fail(listener.error());
  const ReplyHandler answer = [handler = std::move(handler)](const ServerRequest& request) {
    return ready_reply(handler(request));
  };
  return std::make_unique<Server>(loop, std::move(*listener), answer, limits);
}

void Server::resume_accepting() {
  watch_.on_readable([this] { accept_some(); });
}

void Server::accept_some() {
  // With a queue it is one for each turn of the loop, so that a crowd's handshakes do not hold up
  // the process's other work.
  const std::size_t most = limits_.queue_handshakes ? 1 : kMostAcceptedAtOnce;
  for (std::size_t count = 0; count < most; ++count) {
    auto client = accept_client(listener_);
    if (!client && client.error().is_errno(EAGAIN)) return;
    if (!client) {
      // When descriptors have run out, the listener stays readable and would spin the loop.
      watch_.on_readable(nullptr);
      return accept_pause_.after(20ms, [this] { resume_accepting(); });
    }
    add(std::move(*client));
  }
}

void Server::add(AcceptedClient client) {
  if (limits_.connections && connections_.size() >= *limits_.connections) {
    close(connections_.front().id);
  }
  const ConnectionId id = ++last_id_;
  by_id_[id] = connections_.insert(connections_.end(), {id, std::move(client.socket)});
  if (!limits_.queue_handshakes) return start(id);

  queue_.add(id, std::move(client.host));
  advance_queue();
  if (!queue_.is_waiting(id)) return;
  const Fd& socket = by_id_.at(id)->queued;
  limit_buffers(socket.get(), kQueuedBuffers);
  if (unread_bytes(socket) > kQueuedBuffers) close(id);
}

void Server::advance_queue() {
  const AcceptQueue::Step step = queue_.next(loop_.now());
  if (step.close) close(*step.close);
  if (step.start) start(*step.start);
  if (queue_.has_waiting()) {
    next_queue_step_.after(step.start ? 0ms : 20ms, [this] { advance_queue(); });
  }
}

void Server::start(ConnectionId id) {
  Connection& connection = *by_id_.at(id);
  if (limits_.socket_buffers) {
    limit_buffers(connection.queued.get(), *limits_.socket_buffers);
  } else {
    // The kernel would otherwise take megabytes for a client that reads nothing.
    set_option(connection.queued, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kMostUnsentBytes);
  }
  connection.job = Job(loop_, serve(std::move(connection.queued), id));
}

void Server::note_progress(ConnectionId id) {
  connections_.splice(connections_.end(), connections_, by_id_.at(id));
}

void Server::close(ConnectionId id) {
  queue_.remove(id);
  if (const auto entry = by_id_.extract(id)) connections_.erase(entry.mapped());
}

Task<> Server::serve(Fd accepted, ConnectionId id) {
  IncomingRequest incoming;
  auto reading = read_request(loop_, std::move(accepted), limits_, tls_, incoming);
  const auto read = co_await within(loop_, limits_.request_time, std::move(reading));
  const bool failed = read && !*read;
  if (failed) log::debug("a connection to port {}: {}", port(), read->error().message);
  if (incoming.socket && !failed) {
    note_progress(id);
    Exchange::Setup setup{.write_stall = limits_.write_stall,
                          .linger = limits_.linger,
                          .close = [this, id] { close(id); },
                          .on_progress = [this, id] { note_progress(id); },
                          .on_authorized = [this, id] { queue_.remove(id); }};
    ServerRequest request = incoming.request ? std::move(*incoming.request) : ServerRequest();
    Exchange exchange(loop_, *incoming.socket, std::move(request), std::move(incoming.unread),
                      std::move(setup));
    exchange.set_deadline(limits_.reply_time);
    if (incoming.request) {
      co_await handler_(exchange);
    } else {
      Reply refusal = to_reply(incoming.request.error());
      refusal.headers.emplace_back("X-Content-Type-Options", "nosniff");
      std::ignore = co_await exchange.reply(std::move(refusal));
    }
    co_await exchange.finish();
  }
  close(id);
}

}  // namespace minion::http
