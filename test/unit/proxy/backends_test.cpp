#include "proxy/backends.h"

#include <gmock/gmock.h>

#include "common/base/strings.h"
#include "samples.h"

namespace minion::proxy {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kStockManager = "endpointslice-controller.k8s.io";

Host host_on(const std::string& address_space, std::optional<bool> host_port_endpoints) {
  Host host = first_node();
  host.address_space = address_space;
  host.host_port_endpoints = host_port_endpoints;
  return host;
}

std::string found_anywhere(const Slices& slices, const Host& host) {
  const auto web = service();
  return join(texts(BackendFinder(*web, slices, host, 100).anywhere(web->ports[0])), " ");
}

std::vector<std::string> found_here(const Slices& slices, const Host& host) {
  const auto web = service();
  return texts(BackendFinder(*web, slices, host, 100).on_this_node(web->ports[0]));
}

Model::SlicePointer stock_slice() {
  return slice({.endpoints = R"({"addresses": ["10.244.1.5"], "nodeName": "node-1"},
                                {"addresses": ["172.17.0.2"], "nodeName": "node-2"})",
                .manager = kStockManager,
                .ports = R"({"name": "http", "port": 8080})"});
}

// The pod on node-1 is on a flat network, and the one on node-2 is on Docker's bridge.
Model::SlicePointer schedulers_slice(bool mixed, const std::string& pod = "flat 10.244.1.5:8080") {
  return slice({.endpoints = endpoint(1) + "," + endpoint(2),
                .mixed = mixed,
                .annotations = fmt::format(
                    R"("k8s.mesosphere.io/podAddress_TCP_10.0.0.1_31000": "{}",
                       "k8s.mesosphere.io/podAddress_UDP_10.0.0.2_31000": "flat 10.244.9.9:53",
                       "k8s.mesosphere.io/podAddress_TCP_10.0.0.2_31000": " 172.17.0.2:8080")",
                    pod)});
}

TEST(Backends, EachSettingChoosesItsSlicesAndAddresses) {
  const std::string stock = "10.244.1.5:8080 172.17.0.2:8080";
  const std::string host_ports = "10.0.0.1:31000 10.0.0.2:31000";
  const std::string nearest = "10.0.0.2:31000 10.244.1.5:8080";
  const std::vector<std::tuple<const char*, std::optional<bool>, bool, std::string>> cases = {
      {"flat", true, true, host_ports},       {"flat", false, true, nearest},
      {"flat", false, false, stock},          {"flat", std::nullopt, true, nearest},
      {"flat", std::nullopt, false, nearest}, {"cni", false, true, host_ports},
      {"", false, true, host_ports},          {"", std::nullopt, true, host_ports}};
  for (const auto& [space, setting, mixed, expected] : cases) {
    SCOPED_TRACE(testing::PrintToString(std::tuple(space, setting, mixed)));
    EXPECT_EQ(found_anywhere({stock_slice(), schedulers_slice(mixed)}, host_on(space, setting)),
              expected);
  }
}

TEST(Backends, APortThatTheMixedSlicesLackUsesTheStockOnes) {
  const auto other_port =
      slice({.endpoints = endpoint(1), .ports = R"({"name": "admin", "port": 1})", .mixed = true});
  const Slices slices = {stock_slice(), other_port};
  EXPECT_EQ(found_anywhere(slices, host_on("flat", false)), "10.244.1.5:8080 172.17.0.2:8080");
  EXPECT_EQ(found_anywhere(slices, host_on("flat", true)), "");
  EXPECT_EQ(found_anywhere(slices, host_on("", false)), "");

  const Slices only_far = {stock_slice(), slice({.endpoints = endpoint(2), .mixed = true})};
  EXPECT_THAT(found_here(only_far, host_on("flat", false)), ElementsAre("10.244.1.5:8080"));
  EXPECT_THAT(found_here(only_far, host_on("flat", true)), IsEmpty());
}

TEST(Backends, APodAddressThatNoEndpointCouldHaveIsIgnored) {
  for (const char* pod : {"flat 127.0.0.1:80", "flat 169.254.1.1:80", "flat 10.244.1.5:0",
                          "flat 10.244.1.5:65536", "flat 10.244.1.5", "flat", "flat ", ""}) {
    EXPECT_EQ(found_anywhere({schedulers_slice(true, pod)}, host_on("flat", false)),
              "10.0.0.1:31000 10.0.0.2:31000")
        << pod;
  }
}

// On node-N. An empty name gives no hint of that kind.
std::string hinted(int node, const std::string& for_node, const std::string& for_zone,
                   const std::string& conditions = "") {
  const auto list = [](const std::string& name) {
    return name.empty() ? "[]" : fmt::format(R"([{{"name": "other"}}, {{"name": "{}"}}])", name);
  };
  return fmt::format(R"({{"hints": {{"forNodes": {}, "forZones": {}}}, {})", list(for_node),
                     list(for_zone), endpoint(node, conditions).substr(1));
}

TEST(Backends, HintsCountOnlyIfAllReadyEndpointsHaveThemAndOneIsForUs) {
  const std::string draining = R"("ready": false, "terminating": true)";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{hinted(1, "", "a"), hinted(2, "", "a"), hinted(3, "", "b")}, "12"},
      {{hinted(1, "node-1", "a"), hinted(2, "node-2", "a"), hinted(3, "node-3", "b")}, "1"},
      {{hinted(2, "node-2", "a"), hinted(3, "node-3", "b")}, "2"},
      {{hinted(1, "node-1", "a"), hinted(2, "", "a"), hinted(3, "", "b")}, "12"},
      {{hinted(1, "", "a"), hinted(2, "", ""), hinted(3, "", "b")}, "123"},
      {{hinted(2, "", "b"), hinted(3, "", "c")}, "23"},
      {{hinted(1, "", "a"), hinted(2, "", "", draining), hinted(3, "", "b")}, "1"},
      {{hinted(1, "node-1", "a", draining), hinted(3, "node-3", "b")}, "3"},
      {{hinted(1, "", "a", draining), hinted(3, "", "b", draining)}, "13"}};
  Host host = first_node();
  host.zone = "a";
  for (const auto& [endpoints, nodes] : cases) {
    Slices slices;
    for (const std::string& each : endpoints) slices.push_back(slice({each}));
    std::vector<std::string> expected;
    for (const char node : nodes) expected.push_back(fmt::format("10.0.0.{}:31000", node));
    EXPECT_EQ(found_anywhere(slices, host), join(expected, " ")) << join(endpoints, "\n");
  }
}

TEST(Backends, HintsDoNotApplyWithoutAZoneOrToALocalPolicy) {
  const Slices slices = {slice({hinted(1, "", "b") + "," + hinted(2, "", "a")})};
  Host host = first_node();
  EXPECT_EQ(found_anywhere(slices, host), "10.0.0.1:31000 10.0.0.2:31000");
  host.zone = "a";
  EXPECT_THAT(found_here(slices, host), ElementsAre("10.0.0.1:31000"));
}

TEST(Backends, HintsAndPodAddressesCountAsHeldAndAreCutDown) {
  std::vector<std::string> plain;
  std::vector<std::string> with_hints;
  for (int node = 1; node <= 100; ++node) {
    plain.push_back(endpoint(node));
    with_hints.push_back(hinted(node, fmt::format("node-{}", node), "a"));
  }
  const auto large = slice({join(with_hints, ",")});
  EXPECT_GT(held_size(*large), held_size(*slice({join(plain, ",")})) + kibibytes(8));
  const auto rest = std::make_shared<const Slice>(cut_down(*large));
  EXPECT_EQ(rest->hints.size(), rest->endpoints.size());
  EXPECT_EQ(found_anywhere({rest}, first_node()), "10.0.0.1:31000");

  const auto mixed = schedulers_slice(true);
  EXPECT_LT(held_size(cut_down(*mixed)), held_size(*mixed));
}

}  // namespace
}  // namespace minion::proxy
