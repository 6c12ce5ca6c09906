// Against the real kernel, in a network namespace of the test's own.
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>

#include <cerrno>

#include "common/base/program.h"
#include "common/net/netlink/conntrack.h"
#include "common/net/netlink/links.h"
#include "common/net/netlink/nftables.h"
#include "common/net/netlink/routing.h"
#include "support/results.h"

namespace minion::netlink {
namespace {

using test::succeeded;

Ipv4 ip(const char* text) {
  return Ipv4::parse(text).value();
}

class NetlinkTest : public testing::Test {
 protected:
  void SetUp() override {
    if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "making a network namespace takes root";
    socket_.emplace(Socket::open(NETLINK_ROUTE).value());
    ASSERT_TRUE(
        succeeded(shell("ip link set lo up && ip link add name v0 up type veth peer name v1 && "
                        "ip link set v1 up && ip address add 192.0.2.1/24 dev v0")));
  }
  ~NetlinkTest() override { setns(original_namespace_.get(), CLONE_NEWNET); }

  Result<> shell(const std::string& script) {
    return run_until_done(loop_, run_program(loop_, {"sh"}, "PATH=$PATH:/usr/sbin\n" + script));
  }

  Fd original_namespace_ = open_file("/proc/thread-self/ns/net", O_RDONLY).value();
  Loop loop_;
  std::optional<Socket> socket_;
};

TEST_F(NetlinkTest, ListsAndDeletesOnlyTheRoutesOfOneProtocol) {
  const Route route{
      .destination = {ip("10.1.0.0"), 24}, .protocol = 78, .gateway = ip("192.0.2.2")};
  ASSERT_TRUE(succeeded(add_route(*socket_, route, NLM_F_EXCL)));
  const std::vector<Route> listed = list_routes(*socket_, 78).value();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].destination, route.destination);
  EXPECT_EQ(listed[0].gateway, route.gateway);
  EXPECT_TRUE(succeeded(delete_route(*socket_, listed[0])));
  EXPECT_TRUE(list_routes(*socket_, 78).value().empty());
}

TEST_F(NetlinkTest, AnErrorKeepsTheKernelsErrno) {
  Route route{.destination = {ip("10.1.0.0"), 24}, .protocol = 78, .gateway = ip("198.51.100.1")};
  EXPECT_TRUE(add_route(*socket_, route, NLM_F_EXCL).error().is_errno(ENETUNREACH));
  route.gateway = ip("192.0.2.2");
  EXPECT_TRUE(succeeded(add_route(*socket_, route, NLM_F_EXCL)));
  EXPECT_TRUE(add_route(*socket_, route, NLM_F_EXCL).error().is_errno(EEXIST));
  EXPECT_TRUE(read_link(*socket_, 999).error().is_errno(ENODEV));
}

TEST_F(NetlinkTest, WritesRulesAndLocalRoutesAsIpDoes) {
  ASSERT_TRUE(succeeded(add_rule(*socket_, {ip("203.0.113.9"), IPPROTO_TCP, 80, 77, 77, 7700})));
  ASSERT_TRUE(succeeded(add_route(
      *socket_, {.protocol = 77, .table = 77, .type = RTN_LOCAL, .interface = 1}, NLM_F_APPEND)));
  EXPECT_TRUE(succeeded(shell("ip route get 203.0.113.9 ipproto tcp dport 80 | grep ^local")));
  EXPECT_FALSE(shell("ip route get 203.0.113.9 ipproto tcp dport 81"));

  const std::vector<RoutingRule> rules = list_rules(*socket_, 77).value();
  ASSERT_EQ(rules.size(), 1);
  EXPECT_EQ(rules[0].port, 80);
  EXPECT_TRUE(succeeded(delete_rule(*socket_, rules[0])));
  EXPECT_TRUE(succeeded(delete_route(*socket_, list_routes(*socket_, 77).value().at(0))));
  EXPECT_TRUE(list_rules(*socket_, 77).value().empty());
}

TEST_F(NetlinkTest, PutsABridgePortInHairpinMode) {
  const int port = static_cast<int>(if_nametoindex("v1"));
  EXPECT_FALSE(read_link(*socket_, port).value().is_bridge_port);
  ASSERT_TRUE(succeeded(shell("ip link add br0 type bridge && ip link set v1 master br0")));
  const Link link = read_link(*socket_, port).value();
  EXPECT_TRUE(link.is_bridge_port);
  EXPECT_EQ(link.peer, if_nametoindex("v0"));
  EXPECT_TRUE(succeeded(set_hairpin_mode(*socket_, port)));
  EXPECT_TRUE(succeeded(shell("ip -d link show v1 | grep 'hairpin on.*learning on'")));
}

TEST_F(NetlinkTest, HearsOfARuleThatDropsAndOfAnOverflow) {
  NftablesWatch watch = NftablesWatch::open(kibibytes(16)).value();
  ASSERT_TRUE(
      succeeded(shell("nft 'add table t; add chain t a; add chain t b; "
                      "add rule t a tcp dport 1 accept; add rule t b tcp dport 1 drop'")));
  std::string dropping;
  const auto note = [&](const NftablesMessage& change) {
    if (change.kind() == NftablesMessage::Kind::kNewRule && change.is_in_ipv4_table("t") &&
        change.drops()) {
      dropping += change.name();
    }
  };
  EXPECT_TRUE(succeeded(watch.read_changes(note)));
  EXPECT_EQ(dropping, "b");

  ASSERT_TRUE(succeeded(shell("seq -f 'add chain t c%g' 2000 | nft --file -")));
  EXPECT_TRUE(watch.read_changes(note).error().is_errno(ENOBUFS));
  EXPECT_TRUE(succeeded(watch.read_changes(note)));

  int chains = 0;
  EXPECT_TRUE(succeeded(list_nftables([&](const NftablesMessage& object) {
    if (object.kind() == NftablesMessage::Kind::kNewChain) ++chains;
  })));
  EXPECT_EQ(chains, 2002);
}

TEST_F(NetlinkTest, DeletesTheChosenConntrackEntries) {
  ASSERT_TRUE(
      succeeded(shell("nft 'add table t; add chain t c { type filter hook output priority "
                      "0; }; add rule t c ct mark set 5'")));
  const Fd client(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  for (std::uint16_t port = 1; port <= 1000; ++port) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    sendto(client.get(), "", 0, 0, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }
  const auto count_and_delete_even = [](std::uint8_t ip_protocol) {
    int count = 0;
    EXPECT_TRUE(succeeded(delete_conntrack_entries(ip_protocol, [&](const ConntrackEntry& entry) {
      if (entry.mark == 5 && entry.reply_source == ip("127.0.0.1")) ++count;
      return entry.original_port % 2 == 0;
    })));
    return count;
  };
  EXPECT_EQ(count_and_delete_even(IPPROTO_TCP), 0);
  EXPECT_EQ(count_and_delete_even(IPPROTO_UDP), 1000);
  EXPECT_EQ(count_and_delete_even(IPPROTO_UDP), 500);
}

}  // namespace
}  // namespace minion::netlink
