// Handlers that stream or upgrade, behind a real Server.
#include <algorithm>

#include "common/http/certificates.h"
#include "common/http/client.h"
#include "common/http/server.h"
#include "support/results.h"

namespace minion::http {
namespace {

class StreamingServer : public testing::Test {
 protected:
  template <class T>
  T run(Task<T> task) {
    return run_until_done(loop_, std::move(task));
  }

  void start(ServerLimits limits = {}, ServerTls tls = {}) {
    server_.emplace(
        loop_, open_listener("127.0.0.1", 0).value(),
        [this](Exchange& exchange) { return handle(exchange); }, limits, tls);
  }

  Request request(std::string_view path, std::string_view scheme = "http") const {
    return {.url = fmt::format("{}://127.0.0.1:{}{}", scheme, server_->port(), path)};
  }

  Loop loop_;
  Certificates certificates_{{}, {"127.0.0.1"}, "a test's server"};
  Wakeup go_on_;
  Exchange* latest_ = nullptr;
  std::optional<Server> server_;
  Client client_{loop_, {.tls = {.insecure = true}}};

 private:
  Task<> handle(Exchange& exchange) {
    latest_ = &exchange;
    const std::string& path = exchange.request().path;
    if (path == "/echo") co_return co_await echo_reversed(exchange);
    if (path == "/authorized") exchange.mark_authorized();
    const std::string first = exchange.request().certified ? "tls" : "plain";
    std::ignore = co_await exchange.begin("text/plain");
    std::ignore = co_await exchange.send("");
    std::ignore = co_await exchange.send(first);
    if (path == "/wait") co_await go_on_.wait();
    if (path == "/follow" || path == "/authorized") co_await exchange.until_client_leaves();
    if (path != "/cut") std::ignore = co_await exchange.end();
  }

  // Answers only after the client has closed its half.
  static Task<> echo_reversed(Exchange& exchange) {
    const Headers headers{{"Version", "1"}};
    auto connection = co_await exchange.upgrade("echo", headers);
    std::string text = connection->unread;
    for (bool open = true; open;) {
      const auto bytes = co_await connection->socket.read();
      open = bytes && !bytes->empty();
      text += bytes.value_or("");
    }
    std::ranges::reverse(text);
    std::ignore = co_await connection->socket.write(text);
  }
};

TEST_F(StreamingServer, SendsEachPieceAsItComesAndShowsAReplyThatIsCutShort) {
  start();
  auto stream = run(client_.open(request("/wait"))).value();
  EXPECT_EQ(run(stream.read()), "plain");
  go_on_.notify();
  EXPECT_EQ(run(stream.read()), "");
  EXPECT_TRUE(run(client_.send(request("/cut"))).error().is_errno(ECONNRESET));
}

TEST_F(StreamingServer, HandsAnUpgradedConnectionOver) {
  start();
  auto connection = run(client_.open_connection(request("/echo"))).value();
  EXPECT_EQ(connection.response().status, kSwitchingProtocols);
  EXPECT_EQ(connection.response().headers,
            (Headers{{"Connection", "Upgrade"}, {"Upgrade", "echo"}, {"Version", "1"}}));
  ASSERT_TRUE(run(connection.write("abc")));
  connection.finish_writing();
  EXPECT_EQ(run(connection.read())->at(0).bytes, "cba");
  EXPECT_TRUE(run(connection.read())->empty());
}

TEST_F(StreamingServer, EndsAStreamAtItsDeadlineOrWhenItIsAborted) {
  start();
  auto overdue = run(client_.open(request("/follow"))).value();
  latest_->set_deadline(0s);
  EXPECT_TRUE(run(overdue.read_rest(kibibytes(1))).error().is_errno(ECONNRESET));
  auto aborted = run(client_.open(request("/follow"))).value();
  latest_->abort();
  EXPECT_TRUE(run(aborted.read_rest(kibibytes(1))).error().is_errno(ECONNRESET));
}

TEST_F(StreamingServer, TakesPlainHttpBesideTlsUnlessTlsIsRequired) {
  certificates_.refresh("");
  start({}, {.certificates = &certificates_});
  EXPECT_EQ(run(client_.send(request("/", "https"))).value().body, "tls");
  EXPECT_EQ(run(client_.send(request("/"))).value().body, "plain");
  start({}, {.certificates = &certificates_, .required = true});
  EXPECT_EQ(run(client_.send(request("/", "https"))).value().body, "tls");
  EXPECT_FALSE(run(client_.send(request("/"))));
}

TEST_F(StreamingServer, QueuesConnectionsBehindThoseThatAreNotAuthorized) {
  start({.queue_handshakes = true});
  std::vector<Stream> streams;
  for (const char* path : {"/authorized", "/follow"}) {
    for (std::size_t count = 0; count < AcceptQueue::kMostStarted; ++count) {
      streams.push_back(run(client_.open(request(path))).value());
    }
  }
  // The newcomer is served once it has displaced the oldest connection that is not authorized.
  EXPECT_EQ(run(client_.send(request("/"))).value().body, "plain");
  Stream& displaced = streams.at(AcceptQueue::kMostStarted);
  EXPECT_TRUE(run(displaced.read_rest(kibibytes(1))).error().is_errno(ECONNRESET));
}

}  // namespace
}  // namespace minion::http
