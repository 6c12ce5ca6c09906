// How the node's API shares itself out among namespaces and among hosts.
#include <gtest/gtest.h>

#include "executor/server/accept_queue.h"
#include "executor/server/seats.h"

namespace minion::executor::server {
namespace {

class SharedSeats : public testing::Test {
 protected:
  // Opens that many streams, and gives the number that were admitted.
  int open(const Seats::Holder& holder, int streams, int seats_each = 1) {
    int admitted = 0;
    for (int i = 0; i < streams; ++i) {
      const auto ticket = seats_.take(holder, seats_each, [this, holder, seats_each] {
        held_[holder.pod_namespace] -= seats_each;
      });
      if (!ticket) continue;
      tickets_.push_back(*ticket);
      held_[holder.pod_namespace] += seats_each;
      ++admitted;
    }
    return admitted;
  }

  std::set<Seats::Holder> unfinished_;
  Seats seats_{[this] { return unfinished_; }};
  std::vector<Seats::Ticket> tickets_;
  std::map<std::string, int> held_;
};

TEST_F(SharedSeats, OneNamespaceMayTakeAllAndGetsThemBack) {
  EXPECT_EQ(open({"a", "web"}, 300), Seats::kAll);
  EXPECT_EQ(http::status_of(seats_.take({"a", "web"}, 1, nullptr).error()), 429);
  tickets_.pop_back();
  EXPECT_EQ(open({"a", "web"}, 2), 1);
}

TEST_F(SharedSeats, GreedyNamespacesEndUpEqualAndStayThere) {
  for (int round = 0; round < 2; ++round) {
    for (const char* name : {"a", "b", "c"}) {
      const int admitted = open({name, "web"}, 300);
      EXPECT_EQ(admitted > 0, round == 0);
    }
    EXPECT_EQ(held_, (std::map<std::string, int>{{"a", 64}, {"b", 64}, {"c", 64}}));
  }
}

TEST_F(SharedSeats, EachOf110PodsGetsAFollowerAndKeepsIt) {
  open({"greedy", "web"}, 300, 4);
  for (int i = 0; i < 110; ++i) {
    const Seats::Holder pod{"many", std::to_string(i)};
    unfinished_.insert(pod);
    EXPECT_EQ(open(pod, 1), 1);
  }
  open({"greedy", "web"}, 300);
  EXPECT_EQ(open({"", ""}, 1, 8), 1);
  EXPECT_EQ(open({"many", "0"}, 1, 4), 1);
  EXPECT_EQ(held_["many"], 114);
  EXPECT_LE(held_["many"] + held_["greedy"] + held_[""], Seats::kAll);
}

TEST_F(SharedSeats, StreamsOfPodsThatHaveGoneAreNotProtected) {
  for (int i = 0; i < Seats::kAll; ++i) open({"churn", std::to_string(i)}, 1);
  EXPECT_EQ(open({"other", "web"}, 10, 4), 10);
}

TEST_F(SharedSeats, ARefusedRequestCostsNobodyAStream) {
  open({"a", "web"}, 98);
  open({"b", "web"}, 94);
  EXPECT_EQ(open({"b", "web"}, 1, 3), 0);
  EXPECT_EQ(held_["a"], 98);
}

class CrowdedAcceptQueue : public testing::Test {
 protected:
  AcceptQueue::Number connect(const std::string& host, int times = 1) {
    AcceptQueue::Number last = 0;
    for (int i = 0; i < times; ++i) {
      last = queue_.add(host);
      step();
    }
    return last;
  }

  bool step() {
    const AcceptQueue::Step step = queue_.next(now_);
    if (step.close) closed_.insert(*step.close);
    if (step.start) started_.insert(*step.start);
    return step.start.has_value();
  }

  AcceptQueue queue_;
  TimePoint now_;
  std::set<AcceptQueue::Number> started_;
  std::set<AcceptQueue::Number> closed_;
};

TEST_F(CrowdedAcceptQueue, AnotherHostStartsAtOnceAndOutlastsTheFlood) {
  connect("flood", 1000);
  EXPECT_EQ(closed_.size(), 1000 - AcceptQueue::kMostStarted - AcceptQueue::kMostWaiting);
  const auto probe = connect("monitor");
  EXPECT_TRUE(started_.contains(probe));
  now_ += 2 * AcceptQueue::kPatience;
  connect("flood", 1000);
  EXPECT_FALSE(closed_.contains(probe));
}

TEST_F(CrowdedAcceptQueue, TheSameHostsNewestStartsOnceTheStalledAreOverdue) {
  const auto probe = connect("one", 500);
  EXPECT_FALSE(started_.contains(probe));
  now_ += AcceptQueue::kPatience;
  step();
  EXPECT_TRUE(started_.contains(probe));
  while (step()) {
  }
  // Those that still wait are older, and displace nothing.
  now_ += AcceptQueue::kPatience;
  EXPECT_FALSE(step());
  EXPECT_TRUE(started_.contains(connect("one")));
}

TEST_F(CrowdedAcceptQueue, ABurstAsLargeAsTheSeatsLosesNothing) {
  connect("api-server", Seats::kAll);
  for (int served = 0; served < Seats::kAll; ++served) {
    ASSERT_FALSE(started_.empty());
    queue_.remove(started_.extract(started_.begin()).value());
    step();
  }
  EXPECT_TRUE(closed_.empty());
}

}  // namespace
}  // namespace minion::executor::server
