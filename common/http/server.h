// The HTTP/1.1 server. It accepts connections, does the TLS handshake and reads one request from
// each, all within limits. A handler then answers through an Exchange.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/http/accept_queue.h"
#include "common/http/exchange.h"
#include "common/http/listener.h"

namespace minion::http {

struct ServerLimits {
  Bytes head = kibibytes(16);
  Bytes body = kibibytes(64);
  Duration request_time = 10s;  // For the handshake and the whole request.
  Duration reply_time = 5min;   // For the handler, unless it sets another deadline.
  Duration write_stall = 30s;   // For the client to take each piece of an Exchange::reply().
  Duration linger = 2s;         // For the client to close the connection after the reply.

  // One more connection takes the place of the one that has made no progress for longest, so that
  // no number of idle or stalled clients keeps another waiting. Traffic after an upgrade does not
  // count as progress, so a handler that upgrades should limit its connections itself.
  std::optional<std::size_t> connections = 512;

  // For a process with little memory: connections go through an AcceptQueue, and stay in it until
  // the handler calls Exchange::mark_authorized().
  bool queue_handshakes = false;

  // The kernel's buffer for each direction of a connection. By default the kernel chooses.
  std::optional<Bytes> socket_buffers;
};

class Certificates;

struct ServerTls {
  const Certificates* certificates = nullptr;  // They must outlive the server.
  bool required = false;                       // Otherwise the port takes both TLS and plain HTTP.
};

class Server {
 public:
  using Handler = std::function<Task<>(Exchange&)>;
  // For a server whose replies are all known in full. These see a HEAD as a GET.
  using ReplyHandler = std::function<Task<Reply>(ServerRequest)>;
  using ImmediateHandler = std::function<Reply(const ServerRequest&)>;

  Server(Loop& loop, Fd listener, Handler handler, ServerLimits limits, ServerTls tls = {});
  Server(Loop& loop, Fd listener, ReplyHandler handler, ServerLimits limits, ServerTls tls = {});

  static Result<std::unique_ptr<Server>> listen(Loop& loop, const std::string& address, int port,
                                                ImmediateHandler handler, ServerLimits limits = {});

  int port() const { return port_of(listener_); }

 private:
  struct Connection {
    ConnectionId id = 0;
    Fd queued;  // Its socket, while it waits in the AcceptQueue.
    Job job;
  };
  using Connections = std::list<Connection>;

  void resume_accepting();
  void accept_some();
  void add(AcceptedClient client);
  void advance_queue();
  void start(ConnectionId id);
  void note_progress(ConnectionId id);
  void close(ConnectionId id);
  Task<> serve(Fd accepted, ConnectionId id);

  Loop& loop_;
  Handler handler_;
  ServerLimits limits_;
  ServerTls tls_;
  Fd listener_;
  FdWatch watch_;
  Timer accept_pause_;
  AcceptQueue queue_;  // Stays empty without ServerLimits::queue_handshakes.
  Timer next_queue_step_;
  ConnectionId last_id_ = 0;
  std::map<ConnectionId, Connections::iterator> by_id_;
  Connections connections_;  // In the order of their latest progress.
};

}  // namespace minion::http
