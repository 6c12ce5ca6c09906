#include <sys/socket.h>

#include <cerrno>
#include <list>

#include "common/http/client.h"
#include "common/http/server.h"
#include "common/http/socket.h"
#include "support/results.h"

namespace minion::http {
namespace {

// A server that keeps connections open, and can leave those that it has without an answer.
class DeadConnections : public testing::Test {
 protected:
  DeadConnections() {
    watch_.on_readable([this] {
      Fd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK));
      if (accepted) jobs_.emplace_back(loop_, serve(std::move(accepted), ++accepted_));
    });
  }

  // Answers with the connection's number.
  Task<> serve(Fd accepted, int number) {
    Socket socket(loop_, std::move(accepted));
    for (;;) {
      RequestDecoder decoder(kibibytes(4), Bytes());
      for (bool whole = false; !whole;) {
        const auto bytes = co_await socket.read();
        if (!bytes || bytes->empty()) co_return;
        whole = decoder.feed(*bytes).value().has_value();
      }
      if (number <= dead_up_to_) continue;
      (void)co_await socket.write(
          fmt::format("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n{}", number));
    }
  }

  Task<Result<Response>> get(Duration timeout = 30s) {
    return client_.send(
        {.url = fmt::format("http://127.0.0.1:{}/", port_of(listener_)), .timeout = timeout});
  }

  Task<> get_and_stop() {
    (void)co_await get();
    if (--under_way_ == 0) loop_.stop();
  }

  void fill_pool(int connections) {
    std::list<Job> requests;
    for (under_way_ = 0; under_way_ < connections; ++under_way_) {
      requests.emplace_back(loop_, get_and_stop());
    }
    loop_.run();
  }

  Loop loop_;
  Fd listener_ = open_listener("127.0.0.1", 0).value();
  FdWatch watch_{loop_, listener_.get()};
  Client client_{loop_};
  int accepted_ = 0;
  int dead_up_to_ = 0;
  int under_way_ = 0;
  std::list<Job> jobs_;
};

TEST_F(DeadConnections, AfterOneTimesOutNoOtherFromThePoolIsUsed) {
  fill_pool(3);
  ASSERT_TRUE(test::succeeded(run_until_done(loop_, get())));
  ASSERT_EQ(accepted_, 3);

  dead_up_to_ = 3;
  EXPECT_EQ(run_until_done(loop_, get(50ms)).error().code, errno_code(ETIMEDOUT));
  for (int request = 0; request < 2; ++request) {
    const auto response = run_until_done(loop_, get(10s));
    ASSERT_TRUE(test::succeeded(response));
    EXPECT_EQ(response->body, "4");
  }
}

}  // namespace
}  // namespace minion::http
