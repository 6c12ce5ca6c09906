#include "network/peer_checks.h"

#include <gmock/gmock.h>

namespace minion::network {
namespace {

class PeerChecksTest : public testing::Test {
 protected:
  static constexpr Subnet kRange{{0x0af40200}, 24};

  void add_neighbour(const std::set<Subnet>& direct = {}) {
    routes_[kRange] = {
        .name = "near", .host = {0x0a000002}, .may_be_direct = true, .checked = true};
    checks_.set_peers(routes_, direct, now_);
  }

  Path path() const {
    Routes chosen = routes_;
    checks_.choose_paths(chosen);
    return chosen.at(kRange).path;
  }

  // Gives the number of pings.
  std::size_t pass(Duration time) {
    std::size_t sent = 0;
    for (const TimePoint end = now_ + time; now_ < end; now_ += PeerChecks::kRetryInterval) {
      for (const Ping& ping : checks_.take_due(now_)) {
        ++sent;
        const bool direct = ping.next_hop || (routes_.size() == 1 && path() == Path::kDirect);
        if (direct ? link_works_ : tunnel_works_)
          checks_.answered(ping.target, ping.next_hop.has_value(), now_);
      }
    }
    return sent;
  }

  bool link_works_ = true;
  bool tunnel_works_ = true;
  TimePoint now_ = TimePoint() + 1h;
  Routes routes_;
  PeerChecks checks_;
};

TEST_F(PeerChecksTest, ANeighbourIsReachedDirectlyOnlyWhileThatWorks) {
  link_works_ = false;
  add_neighbour();
  EXPECT_FALSE(checks_.is_conclusive());
  pass(1min);
  EXPECT_TRUE(checks_.is_conclusive());
  EXPECT_EQ(path(), Path::kTunnel);
  EXPECT_FALSE(checks_.take_path_change());

  link_works_ = true;
  pass(6s);
  EXPECT_EQ(path(), Path::kDirect);
  EXPECT_TRUE(checks_.take_path_change());

  link_works_ = false;
  pass(7s);
  EXPECT_EQ(path(), Path::kTunnel);
  EXPECT_THAT(checks_.unreachable(), testing::IsEmpty());
}

TEST_F(PeerChecksTest, ARestartKeepsADirectRoute) {
  add_neighbour({kRange});
  EXPECT_EQ(path(), Path::kDirect);
}

TEST_F(PeerChecksTest, APeerIsUnreachableAfterFiveSecondsOfSilenceAndUntilItAnswersOrGoes) {
  link_works_ = tunnel_works_ = false;
  add_neighbour();
  pass(5s);
  EXPECT_THAT(checks_.unreachable(), testing::IsEmpty());
  pass(1s);
  EXPECT_THAT(checks_.unreachable(), testing::SizeIs(1));
  EXPECT_TRUE(checks_.is_conclusive());

  tunnel_works_ = true;
  pass(3s);
  EXPECT_THAT(checks_.unreachable(), testing::IsEmpty());

  tunnel_works_ = false;
  pass(1min);
  routes_.at(kRange).checked = false;
  checks_.set_peers(routes_, {}, now_);
  EXPECT_THAT(checks_.unreachable(), testing::IsEmpty());
  EXPECT_EQ(pass(1min), 0);
}

TEST_F(PeerChecksTest, ALargeClusterCostsFourPingsASecond) {
  for (std::uint32_t i = 0; i < 5000; ++i) {
    routes_[{{0x0ae00000 + (i << 8)}, 24}] = {.host = {0x0a000000 + i}, .checked = true};
  }
  checks_.set_peers(routes_, {}, now_);
  EXPECT_EQ(pass(20s), 5000);
  EXPECT_TRUE(checks_.is_conclusive());
  EXPECT_EQ(pass(1250s), 5000);
}

}  // namespace
}  // namespace minion::network
