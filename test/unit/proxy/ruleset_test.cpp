#include "proxy/nftables/ruleset.h"

#include <gmock/gmock.h>

#include "common/base/random.h"
#include "common/base/strings.h"
#include "proxy/nftables/udp_flows.h"
#include "samples.h"

namespace minion::proxy {
namespace {

using testing::HasSubstr;
using testing::Not;

ServiceRoute route_to(std::uint32_t first, std::uint32_t count) {
  ServiceRoute route;
  for (std::uint32_t i = first; i < first + count; ++i) route.backends.push_back({{i}, 8080});
  return route;
}

Ruleset active_ruleset() {
  Ruleset ruleset({});
  ruleset.activate(usual_pod_bridges());
  return ruleset;
}

// Follows batches as strictly as the kernel does.
class KernelMaps {
 public:
  void apply(const std::string& script) {
    std::vector<std::string> command;
    for (const std::string& line : split(script, '\n')) {
      if (line.ends_with(',')) {
        change_element(command.at(0) == "add", command.at(4), line.substr(0, line.size() - 1));
        continue;
      }
      command = split(line, ' ');
      if (line.starts_with("add chain")) chains.insert(command.at(4));
      if (line.starts_with("delete chain")) delete_chain(command.at(4));
      // "add rule ip minion CHAIN ... mod SLOTS seed 1 offset FIRST map @MAP"
      if (line.ends_with("@shared_addresses_a")) {
        const auto number = [&](std::size_t back) {
          return *parse_integer(command.rbegin()[back]);
        };
        shared_runs_[command.at(4)] = {number(2), number(6)};
      }
    }
  }

  std::set<std::string> backends(const std::string& key) const {
    std::set<std::string> found;
    const std::string& chain = elements.at("routes_a " + key);
    if (const auto run = shared_runs_.find(chain.substr(5)); run != shared_runs_.end()) {
      const auto [first, count] = run->second;
      for (std::int64_t slot = first; slot < first + count; ++slot) {
        found.insert(fmt::format("{}:{}", elements.at(fmt::format("shared_addresses_a {}", slot)),
                                 elements.at(fmt::format("ports_a {} . 0", key))));
      }
      return found;
    }
    for (int slot = 0; slot < parse_integer(split(chain, '_').at(2)); ++slot) {
      found.insert(fmt::format("{}:{}", elements.at(fmt::format("addresses_a {} . {}", key, slot)),
                               elements.at(fmt::format("ports_a {} . {}", key, slot))));
    }
    return found;
  }

  std::map<std::string, std::string> elements;
  std::set<std::string> chains;

 private:
  void change_element(bool add, const std::string& map, const std::string& element) {
    const std::size_t colon = element.find(" : ");
    const std::string key = map + " " + element.substr(0, colon);
    const std::string value = colon == std::string::npos ? "" : element.substr(colon + 3);
    EXPECT_TRUE(add ? elements.emplace(key, value).second : elements.erase(key) == 1) << element;
    EXPECT_TRUE(!value.starts_with("goto ") || chains.contains(value.substr(5))) << element;
  }

  void delete_chain(const std::string& name) {
    EXPECT_EQ(chains.erase(name), 1) << name;
    for (const auto& entry : elements) EXPECT_NE(entry.second, "goto " + name);
  }

  std::map<std::string, std::pair<std::int64_t, std::int64_t>> shared_runs_;  // By chain.
};

ServiceRoute random_route(Random& random) {
  ServiceRoute route{.affinity = std::chrono::seconds(random.below(2))};
  if (random.below(2) == 0) route.outside_backends.emplace();
  if (random.below(2) == 0) route.sources.emplace();
  route.borrows_port = random.below(2) == 0;
  for (std::uint32_t i = 1; i < 8; ++i) {
    if (random.below(2) == 0) route.backends.push_back({{i / 2}, static_cast<Port>(i)});
    if (route.outside_backends && random.below(4) == 0) route.outside_backends->push_back({{i}, 1});
    if (route.sources && random.below(2) == 0) route.sources->push_back({{i << 8}, 24});
  }
  return route;
}

TEST(Ruleset, AnyRunOfChangesLeavesExactlyTheLastRoutes) {
  Random random(1);
  Ruleset ruleset = active_ruleset();
  KernelMaps kernel;
  for (int step = 0; step < 500; ++step) {
    const Port port = static_cast<Port>(1 + random.below(3));
    const ServiceRoute route = random_route(random);
    const bool withdrawn = random.below(5) == 0;
    ruleset.change(tcp("10.96.0.10", port), withdrawn ? nullptr : &route);
    kernel.apply(ruleset.take_batch());
    if (withdrawn) continue;
    const std::vector<std::string> wanted = texts(route.backends);
    ASSERT_EQ(kernel.backends(fmt::format("10.96.0.10 . tcp . {}", port)),
              std::set<std::string>(wanted.begin(), wanted.end()));
  }
  for (Port port = 1; port <= 3; ++port) ruleset.change(tcp("10.96.0.10", port), nullptr);
  kernel.apply(ruleset.take_batch());
  EXPECT_THAT(kernel.elements, testing::IsEmpty());
  EXPECT_LE(kernel.chains.size(), 6);
}

TEST(Ruleset, FrontendsMayJoinChangeAndLeaveSharedLists) {
  Random random(2);
  Ruleset ruleset = active_ruleset();
  KernelMaps kernel;
  std::map<Port, ServiceRoute> routes;
  for (int step = 0; step < 500; ++step) {
    // As in a plan, the users of a list agree on its addresses.
    const std::string list = std::to_string(random.below(3));
    ServiceRoute shared = route_to(1 + random.below(5), 1 + random.below(5));
    shared.address_list = list;
    for (Port port = 1; port <= 6; ++port) {
      const bool uses_it = routes.contains(port) && routes[port].address_list == list;
      if (!uses_it && random.below(3) != 0) continue;
      const std::uint64_t dice = random.below(5);
      routes[port] = dice == 1 ? random_route(random) : shared;
      routes[port].affinity = std::chrono::seconds(random.below(2));
      if (dice > 2) {
        for (Address& backend : routes[port].backends) backend.port = port;
      }
      ruleset.change(tcp("10.96.0.10", port), dice == 0 ? nullptr : &routes[port]);
      if (dice == 0) routes.erase(port);
    }
    kernel.apply(ruleset.take_batch());
    for (const auto& [port, route] : routes) {
      const std::vector<std::string> wanted = texts(route.backends);
      ASSERT_EQ(kernel.backends(fmt::format("10.96.0.10 . tcp . {}", port)),
                std::set<std::string>(wanted.begin(), wanted.end()));
    }
  }
  for (Port port = 1; port <= 6; ++port) ruleset.change(tcp("10.96.0.10", port), nullptr);
  kernel.apply(ruleset.take_batch());
  EXPECT_THAT(kernel.elements, testing::IsEmpty());
}

TEST(Ruleset, ASharedListIsStoredOnceAndChangedOnce) {
  Ruleset ruleset = active_ruleset();
  const auto elements_for = [&](ServiceRoute route) {
    route.address_list = "list";
    for (Port port = 1; port <= 20; ++port) ruleset.change(tcp("10.96.0.10", port), &route);
    const std::size_t count = ruleset.batch_elements();
    ruleset.take_batch();
    return count;
  };
  EXPECT_EQ(elements_for(route_to(10, 1000)), 1040);
  EXPECT_EQ(elements_for(route_to(9, 1001)), 1);
}

TEST(Ruleset, OneBackendMoreOrFewerChangesAFewElements) {
  Ruleset ruleset = active_ruleset();
  const auto cost_of = [&](const ServiceRoute& route) {
    ruleset.change(tcp("10.96.0.10", 80), &route);
    const std::size_t cost = ruleset.batch_elements();
    ruleset.take_batch();
    return cost;
  };
  EXPECT_EQ(cost_of(route_to(10, 1000)), 2001);
  EXPECT_EQ(cost_of(route_to(10, 1000)), 0);
  EXPECT_EQ(cost_of(route_to(9, 1001)), 4);
  EXPECT_EQ(cost_of(route_to(10, 1001)), 4);
  EXPECT_EQ(cost_of(route_to(11, 1000)), 8);
}

TEST(Ruleset, ASuccessorTouchesNothingThatServesUntilItSwitches) {
  TableContents found{.chains = {std::string(kVersionChain), "pick_tcp_1", "pick_tcp_7", "output"},
                      .serving = Bank::kA};
  for (const TrafficSource source : {TrafficSource::kAll, TrafficSource::kOutside}) {
    const MapNames names(Bank::kA, source);
    found.maps.insert({names.routes, names.addresses, names.ports, names.members});
  }
  Ruleset ruleset(found);
  const ServiceRoute one = route_to(1, 1);
  ruleset.change(tcp("10.96.0.10", 80), &one);
  const std::string before_switch = ruleset.open() + ruleset.take_batch();
  for (const char* harm : {"delete", "flush", "add rule", "routes_a"}) {
    EXPECT_THAT(before_switch, Not(HasSubstr(harm)));
  }
  // The bank that it found is an earlier release's, with no map of shared addresses.
  EXPECT_THAT(ruleset.activate(usual_pod_bridges()),
              testing::AllOf(HasSubstr("delete map ip minion routes_a"), Not(HasSubstr("shared"))));
  ruleset.change(tcp("10.96.0.11", 80), &one);
  const std::string next = ruleset.take_batch();
  EXPECT_THAT(next, HasSubstr("delete chain ip minion pick_tcp_7"));
  EXPECT_THAT(next, Not(HasSubstr("delete chain ip minion pick_tcp_1")));
}

TEST(Ruleset, ATableOfAnotherLayoutIsReplaced) {
  EXPECT_THAT(Ruleset({.chains = {"version_2"}}).open(), HasSubstr("delete table"));
  EXPECT_THAT(Ruleset({.chains = {std::string(kVersionChain)}, .maps = {"ports_a"}}).open(),
              HasSubstr("delete table"));
}

TEST(UdpFlows, OnlyALostBackendOrANewOrLostServiceLeavesStaleFlows) {
  const ServiceRoute one = route_to(1, 1);
  const ServiceRoute two = route_to(1, 2);
  EXPECT_FALSE(may_leave_stale_flows(&one, &two));
  EXPECT_TRUE(may_leave_stale_flows(&two, &one));
  EXPECT_TRUE(may_leave_stale_flows(nullptr, &one));
  EXPECT_TRUE(may_leave_stale_flows(&one, nullptr));

  const UdpFlow to_second{.backend = two.backends[1], .translated_by_us = true};
  EXPECT_FALSE(is_stale(to_second, &two));
  EXPECT_TRUE(is_stale(to_second, &one));
  EXPECT_TRUE(is_stale(to_second, nullptr));
  EXPECT_FALSE(is_stale({.translated_by_us = false}, nullptr));
}

}  // namespace
}  // namespace minion::proxy
