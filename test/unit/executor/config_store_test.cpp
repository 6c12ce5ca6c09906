#include "executor/pods/config/config_store.h"

#include "common/http/server.h"
#include "executor/pods/cpu_throttle.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

// An API server with ConfigMaps, which can do what a real one will not on demand: its watches can
// lag for as long as a test likes.
class StoringConfig : public testing::Test {
 protected:
  StoringConfig() { start_executor({}); }

  void start_executor(ConfigStore::Limits limits) {
    holds_.clear();
    store_.emplace(reader_, root_.path("config"), limits);
  }

  void put(const std::string& name, const std::string& value, bool immutable = false) {
    objects_[name] = Json::object(
        {{"metadata",
          Json::object({{"name", name}, {"resourceVersion", std::to_string(++revision_)}})},
         {"immutable", immutable},
         {"data", Json::object({{"key", value}})}});
    unannounced_.insert(name);
  }

  ConfigStore::Hold& hold(const std::string& uid, const std::vector<std::string>& names,
                          bool read_again = true) {
    kube::Pod pod = sample::pod();
    for (const std::string& name : names) {
      pod.spec.containers[0].env_from.push_back({"", {kube::ConfigRef::Kind::kConfigMap, name}});
    }
    const Callback count = [this, uid] { ++changes_[uid]; };
    ConfigStore::Hold& made = holds_.try_emplace(uid, *store_, kube::Uid(uid), count).first->second;
    made.cover(pod, read_again);
    return made;
  }

  std::string value_of(const std::string& name) {
    const auto object =
        run_until_done(loop_, store_->read({kube::ConfigRef::Kind::kConfigMap, "ns", name}));
    return !object ? "failed" : *object ? (*object)->values.at("key") : "missing";
  }

  bool eventually(const std::function<bool()>& holds) { return run_until_done(loop_, poll(holds)); }
  bool watched(const std::string& name) {
    return eventually([&] { return watches_[name] > 0; });
  }
  std::vector<std::string> files() const { return list_directory(root_.path("config")).value(); }

  Task<bool> poll(const std::function<bool()>& holds) {
    const TimePoint deadline = Clock::now() + 60s;
    while (!holds() && Clock::now() < deadline) co_await sleep(loop_, 5ms);
    co_return holds();
  }

  Task<http::Reply> answer(http::ServerRequest request) {
    ++requests_;
    if (garbling_) co_return http::Reply{200, "<html>"};
    if (refusing_) co_return http::Reply{400, "refused"};
    if (request.query.empty()) {
      const std::string name = base_name(request.path);
      ++reads_[name];
      if (!objects_.contains(name)) co_return http::Reply{404};
      co_return http::Reply{200, objects_[name].dump()};
    }
    const std::string rest = request.query.substr(request.query.find("%3D") + 3);
    const std::string name = rest.substr(0, rest.find('&'));
    if (request.query.find("watch=true") == std::string::npos) {
      unannounced_.erase(name);
      co_return http::Reply{200, list_of(name)};
    }
    ++watches_[name];
    while (lagging_ || unannounced_.erase(name) == 0) co_await sleep(loop_, 5ms);
    const std::string event =
        fmt::format("{{\"type\": \"MODIFIED\", \"object\": {}}}\n", objects_[name].dump());
    co_return http::Reply{200, event};
  }

  std::string list_of(const std::string& name) {
    return fmt::format(R"({{"items": [{}], "metadata": {{"resourceVersion": "{}"}}}})",
                       objects_.contains(name) ? objects_[name].dump() : "", revision_);
  }

  test::TempDir root_;
  Loop loop_;
  std::map<std::string, Json> objects_;
  std::set<std::string> unannounced_;
  int revision_ = 1;
  bool lagging_ = false;
  bool refusing_ = false;
  bool garbling_ = false;  // The client takes that for a failure of the connection.
  int requests_ = 0;
  std::map<std::string, int> reads_;
  std::map<std::string, int> watches_;
  std::map<std::string, int> changes_;  // By pod.
  http::Server server_{loop_,
                       http::open_listener("127.0.0.1", 0).value(),
                       [this](http::ServerRequest request) { return answer(std::move(request)); },
                       {}};
  kube::Client client_{loop_, {.server = fmt::format("http://127.0.0.1:{}", server_.port())}};
  ApiReader reader_{client_};
  std::optional<ConfigStore> store_;
  std::map<std::string, ConfigStore::Hold> holds_;
};

TEST_F(StoringConfig, PodsShareAWatchAndACopyUntilTheLastHasGone) {
  put("map", "old");
  hold("a", {"map"});
  hold("b", {"map"});
  ASSERT_TRUE(watched("map"));
  EXPECT_EQ(value_of("map"), "old");
  const int reads = reads_["map"];
  EXPECT_EQ(value_of("map"), "old");
  EXPECT_EQ(reads_["map"], reads);
  EXPECT_EQ(watches_["map"], 1);

  holds_.erase("a");
  store_->remove_unused();
  EXPECT_EQ(files().size(), 1);
  changes_.clear();
  put("map", "new");
  ASSERT_TRUE(eventually([&] { return changes_["b"] == 1; }));
  EXPECT_EQ(value_of("map"), "new");

  holds_.erase("b");
  store_->remove_unused();
  EXPECT_TRUE(files().empty());
}

TEST_F(StoringConfig, ANewPodDoesNotTrustAWatchThatLags) {
  put("map", "old");
  hold("a", {"map"});
  ASSERT_TRUE(watched("map"));
  ASSERT_EQ(value_of("map"), "old");
  lagging_ = true;
  put("map", "new");
  EXPECT_EQ(value_of("map"), "old");
  hold("b", {"map"});
  EXPECT_EQ(value_of("map"), "new");
}

TEST_F(StoringConfig, AnImmutableObjectHasNoWatchAndANewPodGetsItsReplacement) {
  put("fixed", "old", true);
  put("other", "");
  hold("a", {"fixed", "other"});
  ASSERT_TRUE(watched("other"));
  put("fixed", "new", true);
  EXPECT_EQ(value_of("fixed"), "old");
  hold("b", {"fixed"});
  EXPECT_EQ(value_of("fixed"), "new");
  EXPECT_EQ(watches_["fixed"], 0);
}

TEST_F(StoringConfig, OnlyAPodThatWasThereMakesDoWithTheLastCopy) {
  put("map", "old");
  ConfigStore::Hold& earlier = hold("a", {"map"});
  ASSERT_EQ(value_of("map"), "old");
  refusing_ = true;
  ConfigStore::Hold& later = hold("b", {"map"});
  EXPECT_EQ(value_of("map"), "old");
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, earlier.confirm())));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, later.confirm()), "configmap \"map\""));
  refusing_ = false;
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, later.confirm())));
}

TEST_F(StoringConfig, TheNextExecutorKnowsWhatExistedAndWhatDidNot) {
  put("map", "old");
  put("left", "");
  hold("a", {"map", "absent"});
  hold("b", {"left"});
  ASSERT_EQ(value_of("map") + value_of("absent") + value_of("left"), "oldmissing");

  refusing_ = true;
  put("map", "new");
  start_executor({});
  hold("a", {"map", "absent", "unknown"}, false);
  store_->remove_unused();
  EXPECT_EQ(files().size(), 2);
  EXPECT_EQ(value_of("map"), "old");
  EXPECT_EQ(value_of("absent"), "missing");
  EXPECT_EQ(value_of("unknown"), "failed");

  refusing_ = false;
  EXPECT_TRUE(eventually([&] { return reads_["unknown"] > 0 && watches_["map"] > 0; }));
  EXPECT_EQ(value_of("map"), "new");
}

TEST_F(StoringConfig, ADamagedCopyIsReadAgainAndNeverUsed) {
  put("map", "value", true);
  hold("a", {"map"});
  ASSERT_EQ(value_of("map"), "value");
  const std::string name = "config/" + files().at(0);
  std::string text = read_file(root_.path(name)).value();
  root_.write(name, text.replace(text.find("value"), 5, "wrong"));
  refusing_ = true;
  EXPECT_EQ(value_of("map"), "failed");
  refusing_ = false;
  EXPECT_EQ(value_of("map"), "value");
}

TEST_F(StoringConfig, APodThatOutgrowsItsShareIsStillServedAndCostsItsNeighbourNothing) {
  start_executor({.watches_of_a_pod = 1,
                  .watches_in_reserve = 1,
                  .stored_of_a_pod = kibibytes(4),
                  .stored_in_reserve = kibibytes(4),
                  .unwatched_lifetime = 100ms});
  for (const char* name : {"1", "2", "3", "own"}) put(name, "old");
  hold("greedy", {"1", "2", "3"});
  ASSERT_TRUE(eventually([&] { return changes_["greedy"] == 3; }));
  hold("modest", {"own"});
  ASSERT_TRUE(watched("own"));
  EXPECT_EQ(files().size(), 3);

  put("3", "new");
  ASSERT_TRUE(eventually([&] { return changes_["greedy"] == 4; }));
  EXPECT_EQ(value_of("3"), "new");
  EXPECT_EQ(watches_["3"], 0);
  refusing_ = true;
  EXPECT_EQ(value_of("own"), "old");
}

TEST_F(StoringConfig, KeepsTrackOfOnlySoManyOfAPodsObjectsAndStillServesTheRest) {
  start_executor({.unwatched_lifetime = 100ms, .objects_of_a_pod = 2});
  for (const char* name : {"1", "2", "3"}) put(name, "old", true);
  hold("greedy", {"1", "1", "2", "3"});
  ASSERT_TRUE(eventually([&] { return changes_["greedy"] >= 3; }));
  ASSERT_EQ(reads_["3"], 0);
  EXPECT_EQ(files().size(), 2);
  EXPECT_EQ(value_of("3"), "old");
  put("3", "new", true);
  EXPECT_EQ(value_of("3"), "new");
}

TEST_F(StoringConfig, APodWithTooManyObjectsDoesNotTrustItsNeighboursCopy) {
  start_executor({.objects_of_a_pod = 1});
  put("shared", "old", true);
  hold("modest", {"shared"});
  ASSERT_EQ(value_of("shared"), "old");
  put("shared", "new", true);
  hold("greedy", {"first", "shared"});
  EXPECT_EQ(value_of("shared"), "new");
}

TEST_F(StoringConfig, ReadingACopyLetsTheLoopTurn) {
  put("map", "value", true);
  hold("a", {"map"});
  ASSERT_EQ(value_of("map"), "value");
  bool turned = false;
  const auto read_twice = [](ConfigStore& store, Loop& loop, bool& flag) -> Task<bool> {
    const ConfigKey key{kube::ConfigRef::Kind::kConfigMap, "ns", "map"};
    Timer other(loop);
    other.after(0s, [&flag] { flag = true; });
    for (int i = 0; i < 2; ++i) std::ignore = co_await store.read(key);
    co_return flag;
  };
  EXPECT_TRUE(run_until_done(loop_, read_twice(*store_, loop_, turned)));
}

TEST_F(StoringConfig, AnImpossibleNameIsNotFoundAndNotAskedFor) {
  const std::vector<std::string> names{
      std::string(400000, '%'), std::string(254, 'a'), "", ".", "..", "a/b"};
  hold("a", names);
  for (const std::string& name : names) EXPECT_EQ(value_of(name), "missing");
  EXPECT_EQ(requests_, 0);
  put(std::string(253, 'a'), "value");
  EXPECT_EQ(value_of(std::string(253, 'a')), "value");
}

TEST_F(StoringConfig, OneFailedCallDoesNotFailTheNextUntried) {
  put("map", "value");
  for (int round = 0; round < 2; ++round) {
    garbling_ = true;
    ASSERT_EQ(value_of("other"), "failed");
    garbling_ = false;
    EXPECT_EQ(value_of("map"), "value");
  }
}

TEST_F(StoringConfig, NothingIsAskedOfAServerThatStaysAway) {
  garbling_ = true;
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(run_until_done(loop_, reader_.ask("/object")));
  EXPECT_LT(requests_, 10);
}

TEST(CpuThrottle, DelaysInProportionToTheCpuTimeUsed) {
  const Loop loop;
  const CpuThrottle throttle(loop);
  EXPECT_EQ(throttle.delay(2min), 2min);
  const std::clock_t until = std::clock() + CLOCKS_PER_SEC / 50;
  while (std::clock() < until) continue;
  EXPECT_GE(throttle.delay(0s), 200ms);
}

TEST(Allowances, MovesAChargeToAnotherPodOrElseToTheReserve) {
  Allowances budget(2, 1);
  const kube::Uid a("a");
  const kube::Uid b("b");
  Allowances::Charge first;
  Allowances::Charge second;
  ASSERT_TRUE(budget.renew(first, 2, {a, b}));
  EXPECT_FALSE(budget.renew(second, 2, {a}));
  ASSERT_TRUE(budget.renew(second, 1, {a}));
  EXPECT_TRUE(second.payer.empty());
  ASSERT_TRUE(budget.renew(first, 2, {b}));
  ASSERT_TRUE(budget.renew(second, 2, {a}));
  EXPECT_EQ(second.payer, a);
}

}  // namespace
}  // namespace minion::executor
