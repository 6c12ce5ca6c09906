// A server on a Unix socket that answers as the test says, for what a real Docker will not do on
// demand.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/base/loop.h"
#include "support/temp_dir.h"

namespace minion::test {

class FakeDocker {
 public:
  struct Reply {
    int status = 200;
    std::string body;
    bool chunked = false;  // The body is written as chunks already.
  };
  // Takes "GET /version". A request that gets no reply is held until answer_held().
  using Handler = std::function<std::optional<Reply>(const std::string& request)>;

  explicit FakeDocker(Loop& loop)
      : loop_(loop),
        listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
        incoming_(loop, listener_.get()) {
    sockaddr_un address{.sun_family = AF_UNIX};
    socket().copy(address.sun_path, sizeof(address.sun_path) - 1);
    invariant(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 &&
                  listen(listener_.get(), 16) == 0,
              "a test can listen in its own directory");
    incoming_.on_readable([this] { accept_one(); });
  }

  std::string socket() const { return directory_.path("docker.sock"); }
  void answer_held(const Reply& reply) { answer(*held_, reply); }

  Handler handler;
  std::vector<std::string> requests;

 private:
  struct Connection {
    Connection(Loop& loop, Fd accepted) : fd(std::move(accepted)), watch(loop, fd.get()) {}
    Fd fd;
    FdWatch watch;
    std::string received;
  };

  void accept_one() {
    Fd fd(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd) return;
    Connection& connection = connections_.emplace_back(loop_, std::move(fd));
    connection.watch.on_readable([this, &connection] { receive(connection); });
  }

  void receive(Connection& connection) {
    std::array<char, 4096> bytes;
    const ssize_t count = read(connection.fd.get(), bytes.data(), bytes.size());
    if (count < 0) return;
    connection.received.append(bytes.data(), static_cast<std::size_t>(count));
    if (count > 0 && connection.received.find("\r\n\r\n") == std::string::npos) return;
    connection.watch.on_readable(nullptr);
    requests.push_back(connection.received.substr(0, connection.received.find(" HTTP/")));
    if (const auto reply = handler(requests.back())) return answer(connection, *reply);
    held_ = &connection;
  }

  static void answer(const Connection& connection, const Reply& reply) {
    const std::string framing = reply.chunked
                                    ? "Transfer-Encoding: chunked"
                                    : fmt::format("Content-Length: {}", reply.body.size());
    const auto text = fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}\r\n\r\n{}",
                                  reply.status, framing, reply.body);
    invariant(write_all(connection.fd.get(), text).has_value(), "a reply fits the socket");
    shutdown(connection.fd.get(), SHUT_WR);
  }

  Loop& loop_;
  TempDir directory_;
  Fd listener_;
  FdWatch incoming_;
  std::list<Connection> connections_;
  Connection* held_ = nullptr;
};

}  // namespace minion::test
