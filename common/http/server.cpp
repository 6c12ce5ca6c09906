#include "common/http/server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>

namespace minion::http {
namespace {

namespace beast = boost::beast::http;
using RequestParser = beast::request_parser<beast::string_body>;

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

// One client's socket. An error with an http_status is worth telling the client.
class ServerConnection {
 public:
  ServerConnection(Loop& loop, Fd socket, const ServerLimits& limits)
      : loop_(loop), limits_(limits), socket_(std::move(socket)), watch_(loop, socket_.get()) {}

  Task<Result<ServerRequest>> read_request() {
    const TimePoint deadline = Clock::now() + limits_.request_time;
    RequestParser parser;
    parser.eager(true);
    parser.header_limit(static_cast<std::uint32_t>(limits_.head.count));
    parser.body_limit(static_cast<std::uint64_t>(limits_.body.count));
    for (std::string unparsed; !parser.is_done();) {
      const auto bytes = co_await read(deadline);
      if (!bytes) co_return fail(bytes.error());
      unparsed += *bytes;
      if (auto parsed = parse(parser, unparsed); !parsed) co_return fail(parsed.error());
    }
    co_return to_request(parser.release());
  }

  Task<> write_reply(Reply reply, bool with_body) {
    struct stat file {};
    if (reply.file) fstat(reply.file->get(), &file);
    std::string text = format_head(reply, reply.file ? file.st_size : std::ssize(reply.body));
    if (with_body && !reply.file) text += reply.body;

    bool open = true;
    for (std::string_view rest = text; open && !rest.empty();) {
      const ssize_t sent = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
      open = sent > 0 || would_block(sent);
      if (open && !rest.empty()) open = co_await writable();
    }
    for (off_t offset = 0; open && with_body && offset < file.st_size;) {
      const auto piece = static_cast<std::size_t>(std::min<off_t>(file.st_size - offset, 1 << 20));
      const ssize_t sent = sendfile(socket_.get(), reply.file->get(), &offset, piece);
      open = sent > 0 || would_block(sent);
      if (open) open = co_await writable();
    }
  }

  // Closing with unread input resets the connection, which can cost the client its reply.
  Task<> linger() {
    shutdown(socket_.get(), SHUT_WR);
    const TimePoint deadline = Clock::now() + 2s;
    for (Result<std::string> bytes; bytes;) bytes = co_await read(deadline);
  }

 private:
  static bool would_block(ssize_t result) {
    return result < 0 && (errno == EAGAIN || errno == EINTR);
  }

  Result<> parse(RequestParser& parser, std::string& unparsed) const {
    boost::system::error_code error;
    unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    // Beast waits without a limit for the end of a chunk's header.
    if (error == beast::error::header_limit || std::ssize(unparsed) > 2 * limits_.head.count) {
      return fail(Error{fmt::format("the request's head is over {}", limits_.head), 431});
    }
    if (error == beast::error::body_limit) {
      return fail(Error{fmt::format("the request's body is over {}", limits_.body), 413});
    }
    if (!error || error == beast::error::need_more) return {};
    return fail(Error{"this is not an HTTP request: " + error.message(), 400});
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

  Task<Result<std::string>> read(TimePoint deadline) {
    for (;;) {
      const bool in_time = co_await ready(&FdWatch::on_readable, deadline);
      if (!in_time) co_return fail(Error{"the request took too long to arrive", 408});
      std::array<char, 4096> buffer{};
      const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (count > 0) co_return std::string(buffer.data(), static_cast<std::size_t>(count));
      if (!would_block(count)) co_return fail("the client has left");
    }
  }

  Task<bool> writable() { return ready(&FdWatch::on_writable, Clock::now() + limits_.write_stall); }

  Task<bool> ready(void (FdWatch::*when)(Callback), TimePoint deadline) {
    (watch_.*when)([this, when] {
      (watch_.*when)(nullptr);
      wakeup_.notify();
    });
    co_await wakeup_.wait_at_most(loop_, deadline - Clock::now());
    (watch_.*when)(nullptr);
    co_return Clock::now() < deadline;
  }

  Loop& loop_;
  ServerLimits limits_;
  Fd socket_;
  Wakeup wakeup_;
  FdWatch watch_;
};

}  // namespace

Result<ServerRequest> parse_request_head(std::string_view head) {
  RequestParser parser;
  parser.header_limit(static_cast<std::uint32_t>(head.size()));
  boost::system::error_code error;
  parser.put(boost::asio::buffer(head.data(), head.size()), error);
  if (error) return fail(Error{"this is not an HTTP request: " + error.message(), 400});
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
  return std::make_unique<Server>(loop, std::move(*listener), std::move(handler), limits);
}

Server::Server(Loop& loop, Fd listener, Handler handler, ServerLimits limits)
    : loop_(loop),
      handler_(std::move(handler)),
      limits_(limits),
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
  while (connections_.size() < limits_.connections) {
    Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client && errno == EAGAIN) return;
    if (!client) break;
    const std::uint64_t number = ++accepted_;
    connections_.emplace(number, Job(loop_, serve(std::move(client), number)));
  }
  // With no room or no descriptor, the listener would stay readable and spin the loop.
  watch_.on_readable(nullptr);
  pause_.after(50ms, [this] { resume_accepting(); });
}

Task<> Server::serve(Fd socket, std::uint64_t number) {
  ServerConnection connection(loop_, std::move(socket), limits_);
  auto request = co_await connection.read_request();
  if (request || request.error().http_status != 0) {
    const bool head_only = request && request->method == "HEAD";
    if (head_only) request->method = "GET";
    Reply reply = request ? handler_(*request)
                          : Reply{request.error().http_status, request.error().message + "\n"};
    co_await connection.write_reply(std::move(reply), !head_only);
    co_await connection.linger();
  }
  connections_.erase(number);
}

}  // namespace minion::http
