// Client::open_connection(), against a server that the test plays by hand.
#include "common/http/client.h"
#include "common/http/server.h"
#include "support/results.h"

namespace minion::http {
namespace {

class HandedOverConnection : public testing::Test {
 protected:
  template <class T>
  T run(Task<T> task) {
    return run_until_done(loop_, std::move(task));
  }

  // The server sends `answer` as soon as it has accepted the connection.
  Result<ClientConnection> open(const std::string& answer, Request request = {}) {
    request.url = fmt::format("http://127.0.0.1:{}/a%2Fb?c=d", port_of(listener_));
    FdWatch incoming(loop_, listener_.get());
    incoming.on_readable([&] {
      Fd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!accepted) return;
      EXPECT_TRUE(write_all(accepted.get(), answer));
      server_.emplace(loop_, std::move(accepted));
    });
    return run(client_.open_connection(std::move(request)));
  }

  std::string read_until_client_finishes() {
    for (std::string text;;) {
      const std::string bytes = run(server_->read()).value();
      if (bytes.empty()) return text;
      text += bytes;
    }
  }

  Loop loop_;
  Fd listener_ = open_listener("127.0.0.1", 0).value();
  std::optional<Socket> server_;
  Client client_{loop_};
};

TEST_F(HandedOverConnection, StillReadsAfterItsOwnHalfIsClosed) {
  auto connection = open("HTTP/1.1 101 UPGRADED\r\n\r\nearly",
                         {.method = "POST", .headers = {{"Connection", "Upgrade"}}, .body = "{}"});
  ASSERT_TRUE(test::succeeded(connection));
  EXPECT_EQ(run(connection->read())->at(0).bytes, "early");
  ASSERT_TRUE(run(connection->write("input")));
  connection->finish_writing();
  const std::string received = read_until_client_finishes();
  EXPECT_TRUE(received.starts_with("POST /a%2Fb?c=d HTTP/1.1\r\n")) << received;
  EXPECT_TRUE(test::contains(received, "\r\nConnection: Upgrade\r\n"));
  EXPECT_TRUE(received.ends_with("\r\nContent-Length: 2\r\n\r\n{}input")) << received;

  ASSERT_TRUE(run(server_->write("late")));
  server_.reset();
  EXPECT_EQ(run(connection->read())->at(0).bytes, "late");
  EXPECT_TRUE(run(connection->read())->empty());
}

TEST_F(HandedOverConnection, ComesWithTheBodyOfARefusal) {
  const std::string refusal = "HTTP/1.1 409 Conflict\r\nContent-Length: 6\r\n\r\npaused";
  EXPECT_EQ(open(refusal)->response().status, 409);
  EXPECT_EQ(open(refusal)->response().body, "paused");
  EXPECT_TRUE(test::failed_with(open(refusal, {.max_body = Bytes(5)}), "larger than"));
}

TEST_F(HandedOverConnection, ReportsABodyThatIsCutShort) {
  auto connection = open("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
  ASSERT_TRUE(test::succeeded(connection));
  server_->finish_writing();
  EXPECT_EQ(run(connection->read())->at(0).bytes, "one");
  EXPECT_TRUE(run(connection->read()).error().is_errno(ECONNRESET));
}

TEST_F(HandedOverConnection, IsNotMadeWithASilentServerALineBreakOrTls) {
  EXPECT_TRUE(open("HTTP/1.1 200", {.timeout = 50ms}).error().is_errno(ETIMEDOUT));
  EXPECT_TRUE(
      test::failed_with(run(client_.open_connection({.url = "https://127.0.0.1/"})), "TLS"));
  EXPECT_TRUE(test::failed_with(open("", {.headers = {{"A", "b\r\nC: d"}}}), "line break"));
}

}  // namespace
}  // namespace minion::http
