#include "common/http/client.h"

#include "common/http/server.h"
#include "support/results.h"

namespace minion::http {
namespace {

class Echo : public testing::Test {
 protected:
  Result<Response> send(Request request) {
    request.url = fmt::format("http://127.0.0.1:{}{}", server_->port(), request.url);
    return run_until_done(loop_, client_.send(std::move(request)));
  }

  Loop loop_;
  std::unique_ptr<Server> server_ =
      Server::listen(loop_, "127.0.0.1", 0,
                     [](const ServerRequest& request) {
                       return Reply{418, request.path + "?" + request.query + request.body};
                     },
                     {.body = mebibytes(4)})
          .value();
  Client client_{loop_};
};

TEST_F(Echo, TextStaysTextInAPathAQueryAndAHeader) {
  const auto response = send({.url = with_query("/" + escape("../a?b"), {{"q", "x&y=z"}})});
  ASSERT_TRUE(test::succeeded(response));
  EXPECT_EQ(response->status, 418);
  EXPECT_EQ(response->body, "/..%2Fa%3Fb?q=x%26y%3Dz");
  EXPECT_TRUE(test::failed_with(send({.url = "/", .headers = {{"A", "b\r\nC: d"}}}), "line break"));
}

TEST_F(Echo, ALargeBodyArrivesWholeUpToTheLimit) {
  const std::string body(3 << 20, 'x');
  EXPECT_TRUE(send({.method = "POST", .url = "/", .body = body}).value().body == "/?" + body);
  EXPECT_TRUE(test::failed_with(
      send({.method = "POST", .url = "/", .body = body, .max_body = mebibytes(1)}), "larger than"));
}

}  // namespace
}  // namespace minion::http
