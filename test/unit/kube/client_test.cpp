#include <fcntl.h>
#include <sys/stat.h>

#include <deque>

#include "common/http/server.h"
#include "common/kube/informer.h"
#include "common/kube/node_lease.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::kube {
namespace {

// An API server that gives its replies in turn, for what a real one will not do on demand. It
// stops the loop when it has none left.
class ScriptedServer : public testing::Test {
 protected:
  static constexpr int kSilence = 0;  // As a status.

  Task<http::Reply> answer(http::ServerRequest request) {
    requests_.push_back(request);
    arrivals_.push_back(Clock::now());
    if (replies_.empty()) {
      loop_.stop();
      replies_.push_back({kSilence});
    }
    http::Reply reply = replies_.front();
    replies_.pop_front();
    if (reply.status == kSilence) co_await sleep(loop_, 1h);
    co_return reply;
  }

  Loop loop_;
  std::deque<http::Reply> replies_;
  std::vector<http::ServerRequest> requests_;
  std::vector<TimePoint> arrivals_;
  std::unique_ptr<http::Server> server_ = std::make_unique<http::Server>(
      loop_, http::open_listener("127.0.0.1", 0).value(),
      [this](http::ServerRequest request) { return answer(std::move(request)); },
      http::ServerLimits());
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

TEST_F(ScriptedServer, ALeaseThatGetsNoAnswerIsWrittenAgain) {
  replies_ = {{kSilence}, {200, "{}"}};
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, renew_node_lease(client_, {.name = "a"}))));
  EXPECT_EQ(requests_.size(), 2);
}

TEST_F(ScriptedServer, NewCredentialsAreReadAfterARefusalButAHungFileBlocksNothing) {
  const test::TempDir directory;
  Config config = client_.config();
  config.path = directory.write("kubeconfig", fmt::format(R"(
clusters: [{{name: c, cluster: {{server: "{}"}}}}]
users: [{{name: u, user: {{token: newer}}}}]
contexts: [{{name: x, context: {{cluster: c, user: u}}}}])",
                                                          config.server));
  Client client(loop_, config);
  replies_ = {{401}, {200, "{}"}, {401}};
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, client.create("/things", Json::object()))));
  EXPECT_EQ(http::find_header(requests_.at(1).headers, "Authorization"), "Bearer newer");

  ASSERT_TRUE(test::succeeded(remove_tree(config.path)));
  ASSERT_EQ(mkfifo(config.path.c_str(), 0600), 0);
  const auto never_written = open_file(config.path, O_RDWR);
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.create("/things", Json::object())),
                                "does not accept the credentials"));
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

// The answer to a question about etcd's revision, or about the version of the server's cache.
http::Reply at_version(int version) {
  return page("", version);
}

const http::Reply kQuietWatch{200};

class Informed : public ScriptedServer {
 protected:
  using Changes = std::vector<std::string>;

  Changes follow_script() {
    loop_.run();
    return changes_;
  }

  Changes changes_;
  Informer<Thing> things_{
      client_,
      {.path = "/things"},
      [](JsonView json) { return Thing{decode_meta(json)}; },
      [this](const auto& before, const auto& after) {
        changes_.push_back(after ? "+" + after->meta.uid.str() : "-" + before->meta.uid.str());
      },
      [this] { changes_.emplace_back("synced"); }};
};

TEST_F(Informed, ItPagesResumesAndListsAgainAfterGone) {
  replies_ = {
      page(thing("a", "a1", 1), 5, "more"),
      page(thing("b", "b1", 2), 5),
      {200, event_line("ADDED", thing("c", "c1", 6)) + event_line("BOOKMARK", thing("", "", 7))},
      at_version(7),
      {200, event_line("ERROR", R"({"code": 410, "message": "too old"})")},
      at_version(9),
      page(thing("a", "a1", 1) + "," + thing("c", "c2", 9), 9)};

  EXPECT_EQ(follow_script(), (Changes{"+a1", "+b1", "synced", "+c1", "+a1", "-c1", "+c2", "-b1"}));
  ASSERT_EQ(requests_.size(), 8);
  EXPECT_TRUE(test::contains(requests_[1].query, "continue=more"));
  EXPECT_TRUE(test::contains(requests_[2].query, "watch=true&resourceVersion=5&"));
  EXPECT_TRUE(test::contains(requests_[2].query, "timeoutSeconds=3"));
  EXPECT_TRUE(test::contains(requests_[4].query, "watch=true&resourceVersion=7&"));
  EXPECT_EQ(requests_[6].query, "limit=100");
  EXPECT_TRUE(test::contains(requests_[7].query, "watch=true&resourceVersion=9&"));
}

TEST_F(Informed, ItHandsOverEachObjectOfAListBeforeTheListHasEnded) {
  replies_ = {{200, R"({"items": [)" + thing("a", "a1", 1) + "," + thing("b", "b1", 2) + ", {"}};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "+b1"}));
  EXPECT_FALSE(things_.synced());
}

TEST_F(Informed, ItCutsDownWhatPassesItsBoundAndListsAgainWhenThereIsRoom) {
  things_.bound(
      kibibytes(5), [](const Thing& /*thing*/) { return kibibytes(3); },
      [](const Thing& large) { return Thing{{.name = large.meta.name, .uid = Uid("cut")}}; });
  replies_ = {page(thing("a", "a1", 1) + "," + thing("b", "b1", 2), 5),
              {200, event_line("DELETED", thing("a", "a1", 6))},
              at_version(6),
              at_version(6),
              page(thing("b", "b1", 2), 6)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "+b1", "+cut", "synced", "-a1", "-cut", "+b1"}));
  EXPECT_TRUE(test::contains(requests_.back().query, "watch=true&resourceVersion=6&"));
}

TEST_F(Informed, ItListsAgainWhenEtcdIsBehindIt) {
  replies_ = {page(thing("a", "a1", 600), 600), kQuietWatch, at_version(10), at_version(10),
              page(thing("b", "b1", 10), 10)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "+b1", "-a1"}));
  EXPECT_TRUE(test::contains(requests_.back().query, "watch=true&resourceVersion=10&"));
}

// An API server that has just started refuses everything until it has loaded its RBAC rules.
TEST_F(Informed, ItListsAgainAfterAnOutageThoughItIsNotToldEtcdsRevision) {
  replies_ = {
      page(thing("a", "a1", 600), 600), kQuietWatch, {503}, {403}, kQuietWatch, at_version(10),
      page(thing("b", "b1", 10), 10)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "+b1", "-a1"}));
}

TEST_F(Informed, ItListsAgainAfterAShortOutageThoughEtcdHasPassedItsVersion) {
  const http::Reply misleading{200, event_line("ADDED", thing("c", "c1", 650))};
  replies_ = {page(thing("a", "a1", 600), 600),
              kQuietWatch,
              {503},
              at_version(700),
              misleading,
              at_version(700),
              page(thing("b", "b1", 10), 700)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "+b1", "-a1"}));
}

TEST_F(Informed, ItListsAgainAfterAnOutageThatDelaysItsWatch) {
  replies_ = {page(thing("a", "a1", 600), 600),
              {503},
              kQuietWatch,
              at_version(700),
              page(thing("b", "b1", 10), 700)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "+b1", "-a1"}));
}

TEST_F(Informed, AfterAFailureItListsAgainAndHasAProblemUntilThen) {
  replies_ = {page(thing("a", "a1", 600), 600),
              {200, "cut short"},
              at_version(700),
              page(thing("b", "b1", 10), 700)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "+b1", "-a1"}));
  EXPECT_EQ(client_.connection().problem(), "");
  EXPECT_TRUE(test::contains(things_.problem(), "lost the watch of /things"));
}

TEST_F(Informed, ItBelievesOnlyListsWhileTheServersCacheIsAheadOfEtcd) {
  replies_ = {page(thing("a", "a1", 600), 600),
              kQuietWatch,
              at_version(10),
              at_version(600),
              page("", 10),
              at_version(600),
              page(thing("b", "b1", 11), 11)};
  EXPECT_EQ(follow_script(), (Changes{"+a1", "synced", "-a1", "+b1"}));
  EXPECT_TRUE(test::contains(things_.problem(), "restart every kube-apiserver"));
}

TEST_F(Informed, ACollectionInAnotherEtcdIsListedAgainOnlyOnce) {
  replies_ = {page("", 600),   kQuietWatch,   at_version(10),
              at_version(600), page("", 600), kQuietWatch};
  follow_script();
  EXPECT_TRUE(test::contains(requests_.back().query, "watch=true&resourceVersion=600&"));
}

}  // namespace
}  // namespace minion::kube
