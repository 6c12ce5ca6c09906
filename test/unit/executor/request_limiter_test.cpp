#include "executor/server/request_limiter.h"

#include <gtest/gtest.h>

namespace minion::executor::server {
namespace {

class SharedSlots : public testing::Test {
 protected:
  // Opens that many streams, and gives the number that were admitted.
  int open(const RequestLimiter::Owner& owner, int streams, int slots_each = 1) {
    int admitted = 0;
    for (int i = 0; i < streams; ++i) {
      const auto permit = limiter_.acquire(owner, slots_each, [this, owner, slots_each] {
        held_[owner.pod_namespace] -= slots_each;
      });
      if (!permit) continue;
      permits_.push_back(*permit);
      held_[owner.pod_namespace] += slots_each;
      ++admitted;
    }
    return admitted;
  }

  std::set<RequestLimiter::Owner> unfinished_;
  RequestLimiter limiter_{[this] { return unfinished_; }};
  std::vector<RequestLimiter::Permit> permits_;
  std::map<std::string, int> held_;
};

TEST_F(SharedSlots, OneNamespaceMayTakeAllAndGetsThemBack) {
  EXPECT_EQ(open({"a", "web"}, 300), RequestLimiter::kSlots);
  EXPECT_EQ(limiter_.acquire({"a", "web"}, 1, nullptr).error().status, 429);
  permits_.pop_back();
  EXPECT_EQ(open({"a", "web"}, 2), 1);
}

TEST_F(SharedSlots, GreedyNamespacesEndUpEqualAndStayThere) {
  for (int round = 0; round < 2; ++round) {
    for (const char* name : {"a", "b", "c"}) {
      const int admitted = open({name, "web"}, 300);
      EXPECT_EQ(admitted > 0, round == 0);
    }
    EXPECT_EQ(held_, (std::map<std::string, int>{{"a", 64}, {"b", 64}, {"c", 64}}));
  }
}

TEST_F(SharedSlots, EachOf110PodsGetsAFollowerAndKeepsIt) {
  open({"greedy", "web"}, 300, 4);
  for (int i = 0; i < 110; ++i) {
    const RequestLimiter::Owner pod{"many", std::to_string(i)};
    unfinished_.insert(pod);
    EXPECT_EQ(open(pod, 1), 1);
  }
  open({"greedy", "web"}, 300);
  EXPECT_EQ(open({"", ""}, 1, 8), 1);
  EXPECT_EQ(open({"many", "0"}, 1, 4), 1);
  EXPECT_EQ(held_["many"], 114);
  EXPECT_LE(held_["many"] + held_["greedy"] + held_[""], RequestLimiter::kSlots);
}

TEST_F(SharedSlots, StreamsOfPodsThatHaveGoneAreNotProtected) {
  for (int i = 0; i < RequestLimiter::kSlots; ++i) open({"churn", std::to_string(i)}, 1);
  EXPECT_EQ(open({"other", "web"}, 10, 4), 10);
}

TEST_F(SharedSlots, ARefusedRequestCostsNobodyAStream) {
  open({"a", "web"}, 98);
  open({"b", "web"}, 94);
  EXPECT_EQ(open({"b", "web"}, 1, 3), 0);
  EXPECT_EQ(held_["a"], 98);
}

}  // namespace
}  // namespace minion::executor::server
