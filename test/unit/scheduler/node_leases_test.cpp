#include "harness.h"
#include "scheduler/core/nodes/lease_schedule.h"

namespace minion::scheduler {
namespace {

// Plays the API server and the clock, and notes what the node controller would see.
class NodeLeases : public testing::Test {
 protected:
  void start(int count) {
    for (int number = 0; number < count; ++number) {
      const std::string name = fmt::format("agent-{}", number);
      nodes_.push_back(
          std::make_shared<Node>(Node{.meta = {.name = name, .uid = kube::Uid(name)}}));
    }
    elect();
  }

  // Each leader's steady clock has another origin.
  void elect() {
    now_ += 1234567ms;
    schedule_.emplace(now_, wall_time_);
    schedule_->set_nodes(nodes_, now_);
  }

  void run_for(Duration time) {
    for (const WallTime end = wall_time_ + time; wall_time_ < end; wall_time_ += 10ms) {
      while (const NodePointer node = schedule_->take_due(now_)) {
        WallTime& renewed = renewed_.try_emplace(node->meta.name, wall_time_).first->second;
        longest_gap_ = std::max(longest_gap_, wall_time_ - std::exchange(renewed, wall_time_));
        ++writes_[wall_time_.time_since_epoch() / 1s];
      }
      now_ += 10ms;
    }
    for (const auto& [name, renewed] : renewed_) {
      longest_gap_ = std::max(longest_gap_, wall_time_ - renewed);
    }
  }

  int most_writes_in_a_second() const {
    int most = 0;
    for (const auto& [second, count] : writes_) most = std::max(most, count);
    return most;
  }

  TimePoint now_;
  WallTime wall_time_ = WallTime() + 1000h;
  std::vector<NodePointer> nodes_;
  std::optional<LeaseSchedule> schedule_;
  std::map<std::string, WallTime> renewed_;
  Duration longest_gap_ = 0s;
  std::map<std::int64_t, int> writes_;  // By second.
};

TEST_F(NodeLeases, OfAFewNodesAreRenewedAtOnceAndThenAsByAKubelet) {
  start(20);
  run_for(10ms);
  EXPECT_EQ(renewed_.size(), 20U);
  run_for(1min);
  EXPECT_EQ(longest_gap_, 10s);
}

TEST_F(NodeLeases, OfFiveThousandNodesAreRenewedEvenlyEveryTwentySeconds) {
  start(5000);
  run_for(25s);
  EXPECT_EQ(renewed_.size(), 5000U);
  EXPECT_LE(most_writes_in_a_second(), 630);
  writes_.clear();
  run_for(40s);
  EXPECT_LE(most_writes_in_a_second(), 310);
  EXPECT_LE(longest_gap_, 21s);
}

TEST_F(NodeLeases, OfFiveThousandNodesOutlastAChangeOfLeader) {
  start(5000);
  run_for(27s);
  wall_time_ += 19s;
  elect();
  run_for(25s);
  EXPECT_LE(longest_gap_, 40s);
}

TEST_F(NodeLeases, AreTriedAgainSoonAfterAFailureUnlessAMinionHasTakenOver) {
  start(1);
  const NodePointer node = schedule_->take_due(now_);
  now_ = schedule_->next();
  ASSERT_EQ(schedule_->take_due(now_), node);
  schedule_->retry(*node, now_);
  EXPECT_EQ(schedule_->next(), now_ + 2s);
  schedule_->set_nodes({}, now_);
  schedule_->retry(*node, now_);
  EXPECT_EQ(schedule_->take_due(now_ + 1h), nullptr);
}

std::vector<std::string> idle_names(const Core& core) {
  std::vector<std::string> names;
  for (const NodePointer& node : core.idle_nodes()) names.push_back(node->meta.name);
  return names;
}

TEST(IdleNodes, AreThoseOfConnectedAgentsWithNoMinionEvenBeforeTheFirstPoll) {
  CoreHarness harness({agent("away"), agent("busy"), agent("idle")});
  harness.run("web", "'nodeSelector': {'kubernetes.io/hostname': 'busy'}");
  harness.agents[0].connected = false;
  harness.poll_master();
  harness.change_node("away", [](Node& node) { node.ready = false; });
  harness.change_node("theirs", [](Node& node) { node.ready = true; });
  EXPECT_THAT(idle_names(harness.core()), testing::ElementsAre("idle"));

  Random random(1);
  Core restarted(test_settings(), random);
  for (const auto& [name, node] : harness.nodes)
    restarted.node_changed(nullptr, node, harness.now());
  EXPECT_THAT(idle_names(restarted), testing::ElementsAre("idle"));
}

TEST(IdleNodes, StaySoWhenANodeIsDeletedWhileTheMasterIsAway) {
  CoreHarness harness({agent("a"), agent("b")});
  harness.core().mesos_lost(harness.now());
  harness.core().node_changed(harness.nodes.at("a"), nullptr, harness.now());
  harness.decide();
  EXPECT_THAT(idle_names(harness.core()), testing::ElementsAre("b"));
}

}  // namespace
}  // namespace minion::scheduler
