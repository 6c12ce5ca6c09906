#include <gmock/gmock.h>

#include "network/cni/plugins.h"
#include "support/temp_dir.h"

namespace minion::network::cni {
namespace {

Json parsed(const char* text) {
  return Json::parse(text).value();
}

TEST(CniConfig, IsTheFirstFileByNameAndOnePluginIsAListOfOne) {
  const test::TempDir directory;
  directory.write("00-notes.txt", "not this one");
  directory.write("._10-first.conf", "nor this one");
  directory.write("20-later.conflist", R"({"name": "later", "plugins": [{"type": "ptp"}]})");
  directory.write("10-first.conf", R"({"cniVersion": "0.4.0", "name": "first", "type": "bridge"})");
  const Json config = load_config(directory.path()).value();
  EXPECT_EQ(config["name"].text(), "first");
  EXPECT_EQ(config["plugins"].items().at(0)["type"].text(), "bridge");

  directory.write("10-first.conf", "{");
  EXPECT_THAT(load_config(directory.path()).error().message, testing::HasSubstr("10-first.conf"));
}

TEST(CniConfig, OnlyAPluginWithTheCapabilityGetsThePorts) {
  const Json config = parsed(R"({"cniVersion": "1.0.0", "name": "n", "plugins": [
      {"type": "bridge"}, {"type": "portmap", "capabilities": {"portMappings": true}}]})");
  const std::vector<HostPort> ports = {
      to_host_port({.container_port = 8080, .host_port = 80}).value()};
  const std::vector<JsonView> plugins = config["plugins"].items();
  EXPECT_EQ(plugin_input(config, plugins[0], ports, {}),
            parsed(R"({"type": "bridge", "name": "n", "cniVersion": "1.0.0"})"));
  const Json second = plugin_input(config, plugins[1], ports, parsed(R"({"ips": []})"));
  EXPECT_EQ(
      second["runtimeConfig"],
      parsed(R"({"portMappings": [{"protocol": "tcp", "hostPort": 80, "containerPort": 8080}]})"));
  EXPECT_TRUE(second["prevResult"]);
}

TEST(CniResult, TheAddressIsTheSandboxesFirstOfIpv4) {
  EXPECT_EQ(address_in(parsed(R"({
      "interfaces": [{"name": "cni0"}, {"name": "eth0", "sandbox": "/proc/7/ns/net"}],
      "ips": [{"address": "10.88.0.1/24", "interface": 0}, {"address": "fd00::2/64", "interface": 1},
              {"address": "10.88.0.2/24", "interface": 1}]})"))
                .value()
                .str(),
            "10.88.0.2");
  EXPECT_EQ(address_in(parsed(R"({"ip4": {"ip": "10.88.0.3/24"}})")).value().str(), "10.88.0.3");
  EXPECT_FALSE(address_in(Json()));
}

TEST(HostPort, ClashesByProtocolAndAddress) {
  const auto port = [](const char* protocol, const char* ip) {
    return to_host_port({.protocol = protocol, .container_port = 1, .host_port = 80, .host_ip = ip})
        .value();
  };
  EXPECT_TRUE(port("TCP", "").clashes_with(port("TCP", "127.0.0.1")));
  EXPECT_TRUE(port("TCP", "127.0.0.1").clashes_with(port("TCP", "0.0.0.0")));
  EXPECT_FALSE(port("TCP", "127.0.0.1").clashes_with(port("TCP", "127.0.0.2")));
  EXPECT_FALSE(port("TCP", "").clashes_with(port("UDP", "")));
  EXPECT_FALSE(to_host_port({.container_port = 1, .host_port = 80, .host_ip = "1.2.3.4 accept"}));
}

}  // namespace
}  // namespace minion::network::cni
