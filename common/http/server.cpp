#include "common/http/server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>

#include "common/base/within.h"
#include "common/http/certificates.h"

namespace minion::http {
namespace {

namespace beast = boost::beast::http;
using RequestParser = beast::request_parser<beast::string_body>;

// A stalled download holds about this much here, and a few times as much in the kernel.
constexpr int kReplyPiece = 16 << 10;
// Between two such batches, the connections that were just accepted get their turn.
constexpr std::size_t kMostAcceptedAtOnce = 16;

ServerRequest to_request(beast::request<beast::string_body> message) {
  const std::string target(message.target());
  const std::size_t mark = target.find('?');
  ServerRequest request{.method = std::string(message.method_string()),
                        .path = target.substr(0, mark),
                        .query = mark == std::string::npos ? "" : target.substr(mark + 1),
                        .body = std::move(message.body())};
  for (const auto& field : message) {
    request.headers.emplace_back(field.name_string(), field.value());
  }
  return request;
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

Task<Reply> at_once(Reply reply) {
  co_return reply;
}

// One client's socket. An error that is a refusal is worth telling the client.
class ServerConnection {
 public:
  ServerConnection(Loop& loop, const ServerLimits& limits) : loop_(loop), limits_(limits) {}

  bool is_open() const { return socket_ != nullptr; }

  Task<Result<ServerRequest>> read_request(Fd fd, const Certificates* certificates) {
    std::optional<Result<Subject>> certified;
    bool secure = certificates != nullptr && certificates->context();
    if (secure) secure = co_await begins_with_tls(loop_, fd.get());
    if (secure) {
      auto tls = std::make_unique<TlsSocket>(loop_, std::move(fd), certificates->context());
      const auto greeted = co_await tls->handshake();
      if (!greeted) co_return fail(greeted.error());
      certified = tls->certified_user(certificates->authorities());
      socket_ = std::move(tls);
    } else {
      socket_ = std::make_unique<Socket>(loop_, std::move(fd));
    }

    RequestParser parser;
    parser.eager(true);
    parser.header_limit(static_cast<std::uint32_t>(limits_.head.count));
    parser.body_limit(static_cast<std::uint64_t>(limits_.body.count));
    for (std::string unparsed; !parser.is_done();) {
      const auto bytes = co_await socket_->read();
      if (!bytes || bytes->empty()) co_return fail("the client has left");
      unparsed += *bytes;
      if (auto parsed = parse(parser, unparsed); !parsed) co_return fail(parsed.error());
    }
    ServerRequest request = to_request(parser.release());
    request.certified = std::move(certified);
    co_return request;
  }

  Task<> write_reply(Reply reply, bool with_body, Callback on_progress) {
    struct stat file {};
    if (reply.file) fstat(reply.file->get(), &file);
    std::string text = format_head(reply, reply.file ? file.st_size : std::ssize(reply.body));
    if (with_body && !reply.file) text += std::exchange(reply.body, {});
    for (off_t offset = 0; !text.empty(); offset += std::ssize(text)) {
      on_progress();
      auto writing = socket_->write(std::move(text));
      const auto sent = co_await within(loop_, limits_.write_stall, std::move(writing));
      if (!sent || !*sent || !with_body || !reply.file) co_return;
      text = std::string(kReplyPiece, '\0');
      const ssize_t count = pread(reply.file->get(), text.data(), text.size(), offset);
      text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }

  // Closing with unread input resets the connection, which can cost the client its reply.
  Task<> linger() {
    socket_->finish_writing();
    return socket_->discard_until_closed();
  }

 private:
  Result<> parse(RequestParser& parser, std::string& unparsed) const {
    boost::system::error_code error;
    unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    // Beast waits without a limit for the end of a chunk's header.
    if (error == beast::error::header_limit || std::ssize(unparsed) > 2 * limits_.head.count) {
      return refusal(431, fmt::format("the request's head is over {}", limits_.head));
    }
    if (error == beast::error::body_limit) {
      return refusal(413, fmt::format("the request's body is over {}", limits_.body));
    }
    if (!error || error == beast::error::need_more) return {};
    return refusal(400, "this is not an HTTP request: " + error.message());
  }

  static std::string format_head(const Reply& reply, std::int64_t length) {
    std::string head = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n",
        reply.status, reason_phrase(reply.status), reply.content_type, length);
    for (const auto& [name, value] : reply.headers) {
      const std::string line = fmt::format("{}: {}", name, value);
      if (line.find_first_of("\r\n") == std::string::npos) head += line + "\r\n";
    }
    return head + "\r\n";
  }

  Loop& loop_;
  ServerLimits limits_;
  std::unique_ptr<Socket> socket_;
};

}  // namespace

Result<ServerRequest> parse_request_head(std::string_view head) {
  RequestParser parser;
  parser.header_limit(static_cast<std::uint32_t>(head.size()));
  boost::system::error_code error;
  parser.put(boost::asio::buffer(head.data(), head.size()), error);
  if (error) return refusal(400, "this is not an HTTP request: " + error.message());
  return to_request(parser.release());
}

std::string reason_phrase(int status) {
  return std::string(beast::obsolete_reason(beast::int_to_status(static_cast<unsigned>(status))));
}

Result<Fd> open_listener(const std::string& address, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    return fail("\"{}\" is not an IP address", address);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Fd listener(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    return fail_errno("cannot listen on {} port {}", address, port);
  }
  return listener;
}

Result<std::unique_ptr<Server>> Server::listen(Loop& loop, const std::string& address, int port,
                                               Handler handler, ServerLimits limits) {
  auto listener = open_listener(address, port);
  if (!listener) return fail(listener.error());
  const PatientHandler answer = [handler = std::move(handler)](const ServerRequest& request) {
    return at_once(handler(request));
  };
  return std::make_unique<Server>(loop, std::move(*listener), answer, limits);
}

Server::Server(Loop& loop, Fd listener, PatientHandler handler, ServerLimits limits,
               const Certificates* certificates)
    : loop_(loop),
      handler_(std::move(handler)),
      limits_(limits),
      certificates_(certificates),
      listener_(std::move(listener)),
      watch_(loop, listener_.get()),
      pause_(loop) {
  resume_accepting();
}

int port_of(const Fd& socket) {
  sockaddr_in6 address{};  // The port is at the same place in both families.
  socklen_t size = sizeof address;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void Server::resume_accepting() {
  watch_.on_readable([this] { accept_connection(); });
}

void Server::accept_connection() {
  for (std::size_t count = 0; count < kMostAcceptedAtOnce; ++count) {
    Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client && errno == EAGAIN) return;
    if (!client) {
      // With no descriptor, the listener would stay readable and spin the loop.
      watch_.on_readable(nullptr);
      return pause_.after(50ms, [this] { resume_accepting(); });
    }
    // The kernel would otherwise take megabytes for a client that reads nothing.
    const int most_unsent = 2 * kReplyPiece;
    setsockopt(client.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent, sizeof most_unsent);
    if (connections_.size() >= limits_.connections) connections_.pop_front();
    const auto place = connections_.emplace(connections_.end());
    *place = Job(loop_, serve(std::move(client), place));
  }
}

Task<> Server::serve(Fd socket, Connections::iterator place) {
  ServerConnection connection(loop_, limits_);
  auto reading = connection.read_request(std::move(socket), certificates_);
  const auto read = co_await within(loop_, limits_.request_time, std::move(reading));
  auto request = read.value_or(refusal(408, "the request took too long to arrive"));
  if (connection.is_open() && (request || status_of(request.error()) != 0)) {
    Timer deadline(loop_);
    const Callback close = [this, place] { connections_.erase(place); };
    const Callback on_progress = [this, place] {
      connections_.splice(connections_.end(), connections_, place);
    };
    on_progress();
    deadline.after(limits_.reply_time, close);
    const bool head_only = request && request->method == "HEAD";
    if (head_only) request->method = "GET";
    Reply reply;
    if (request) reply = co_await handler_(std::move(*request));
    if (!request) reply = {status_of(request.error()), request.error().message + "\n"};
    co_await connection.write_reply(std::move(reply), !head_only, on_progress);
    deadline.after(2s, close);
    co_await connection.linger();
  }
  connections_.erase(place);
}

}  // namespace minion::http
