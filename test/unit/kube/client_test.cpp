#include <deque>

#include "common/http/server.h"
#include "common/kube/informer.h"
#include "support/results.h"

namespace minion::kube {
namespace {

// An API server that gives its replies in turn, for what a real one will not do on demand. It
// stops the loop when it has none left.
class ScriptedServer : public testing::Test {
 protected:
  http::Reply answer(const http::ServerRequest& request) {
    requests_.push_back(request);
    arrivals_.push_back(Clock::now());
    if (replies_.empty()) {
      loop_.stop();
      return {500};
    }
    http::Reply reply = replies_.front();
    replies_.pop_front();
    return reply;
  }

  Loop loop_;
  std::deque<http::Reply> replies_;
  std::vector<http::ServerRequest> requests_;
  std::vector<TimePoint> arrivals_;
  std::unique_ptr<http::Server> server_ =
      http::Server::listen(loop_, "127.0.0.1", 0, [this](const auto& request) {
        return answer(request);
      }).value();
  Client client_{
      loop_, {.server = fmt::format("http://127.0.0.1:{}", server_->port()), .token = "secret"}};
};

TEST_F(ScriptedServer, AWriteIsTriedAgainNoSoonerThanRetryAfterSays) {
  replies_ = {{.status = 429, .headers = {{"Retry-After", "1"}}}, {201, R"({"made": true})"}};
  const auto made = run_until_done(loop_, client_.create("/things", Json::object()));
  ASSERT_TRUE(test::succeeded(made));
  EXPECT_GE(arrivals_.at(1) - arrivals_.at(0), 1s);
  EXPECT_EQ(http::find_header(requests_.at(1).headers, "Authorization"), "Bearer secret");
}

TEST_F(ScriptedServer, AWriteThatMayHaveHappenedIsNotRepeatedButAReadIs) {
  replies_ = {{500, R"({"message": "etcd is slow"})"}, {503, ""}, {200, "{}"}};
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client_.create("/things", Json::object())),
                                "etcd is slow"));
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, client_.get("/things"))));
  EXPECT_EQ(requests_.size(), 3);
}

TEST_F(ScriptedServer, AServerThatIsAwayIsNamedWithTheRemedy) {
  server_.reset();
  EXPECT_TRUE(
      test::failed_with(run_until_done(loop_, client_.get("/things")), "check that it runs"));
  EXPECT_TRUE(test::contains(client_.connection().problem(), client_.config().server));
}

struct Thing {
  Meta meta;
};

std::string thing(std::string_view name, std::string_view uid, int version) {
  return fmt::format(R"({{"metadata": {{"name": "{}", "uid": "{}", "resourceVersion": "{}"}}}})",
                     name, uid, version);
}

http::Reply page(const std::string& items, int version, std::string_view next = "") {
  return {
      200,
      fmt::format(R"({{"items": [{}], "metadata": {{"resourceVersion": "{}", "continue": "{}"}}}})",
                  items, version, next)};
}

std::string event_line(std::string_view type, const std::string& object) {
  return fmt::format("{{\"type\": \"{}\", \"object\": {}}}\n", type, object);
}

TEST_F(ScriptedServer, AnInformerPagesResumesAndListsAgainAfterGone) {
  replies_ = {
      page(thing("a", "a1", 1), 5, "more"),
      page(thing("b", "b1", 2), 5),
      {200, event_line("ADDED", thing("c", "c1", 6)) + event_line("BOOKMARK", thing("", "", 7))},
      {200, event_line("ERROR", R"({"code": 410, "message": "too old"})")},
      page(thing("a", "a1", 1) + "," + thing("c", "c2", 9), 9)};
  std::vector<std::string> changes;
  const Informer<Thing> things(
      client_, {.path = "/things"}, [](JsonView json) { return Thing{decode_meta(json)}; },
      [&](const auto& before, const auto& after) {
        changes.push_back(after ? "+" + after->meta.uid.str() : "-" + before->meta.uid.str());
      },
      [&] { changes.emplace_back("synced"); });
  loop_.run();

  EXPECT_EQ(changes,
            (std::vector<std::string>{"+a1", "+b1", "synced", "+c1", "-c1", "+c2", "-b1"}));
  ASSERT_EQ(requests_.size(), 6);
  EXPECT_TRUE(test::contains(requests_[1].query, "continue=more"));
  EXPECT_TRUE(test::contains(requests_[2].query, "watch=true&resourceVersion=5&"));
  EXPECT_TRUE(test::contains(requests_[3].query, "watch=true&resourceVersion=7&"));
  EXPECT_EQ(requests_[4].query, "limit=100");
  EXPECT_TRUE(test::contains(requests_[5].query, "watch=true&resourceVersion=9&"));
}

}  // namespace
}  // namespace minion::kube
