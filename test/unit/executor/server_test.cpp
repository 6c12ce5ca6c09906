#include "executor/server/pod_lookup.h"
#include "executor/server/remote_command.h"
#include "executor/server/websocket_channels.h"
#include "samples.h"
#include "support/results.h"

namespace minion::executor::server {
namespace {

using test::contains;
using test::failed_with;

http::OrRefusal<RoutedRequest> routed(const std::string& path, const std::string& query = "") {
  return route_request({"GET", path, query});
}

http::OrRefusal<LogOptions> log_options(const std::string& query) {
  return parse_log_options(routed("/containerLogs/ns/web/a", query).value(), sample::kNoon);
}

NodePod node_pod(const std::string& status = "") {
  const std::string text = R"({"containerStatuses": [{"name": "a")" + status + "}]}";
  return {std::make_shared<const kube::Pod>(sample::pod()),
          kube::decode_pod_status(Json::parse(text).value())};
}

TEST(NodeApiRequests, APathNamesItsTargetWithOrWithoutAUid) {
  const PathParams plain = routed("/exec/ns/web/a")->params;
  EXPECT_EQ(plain.pod_namespace + plain.pod + plain.uid + plain.container, "nsweba");
  EXPECT_EQ(routed("/attach/ns/web/u1/a")->params.uid, "u1");
  EXPECT_EQ(routed("/portForward/ns/web/u1")->params.uid, "u1");
  EXPECT_EQ(routed("/pods/")->route, Route::kPods);
  for (const char* path : {"", "/", "/podsx", "/healthz/x", "/exec", "/exec/ns/web", "/execns/w/a",
                           "/containerLogs/ns/web/u1/a"}) {
    EXPECT_EQ(routed(path).error().status, 404) << path;
  }
  EXPECT_EQ(route_request({"POST", "/pods"}).error().status, 405);
}

TEST(NodeApiRequests, ACommandKeepsItsWordsAndATerminalHasOneOutput) {
  const auto options = parse_remote_command_options(
      *routed("/exec/ns/web/a", "command=a+b%26%2B&command=&output=1&error=1&tty=true&input=0"));
  EXPECT_EQ(options->command, (std::vector<std::string>{"a b&+", ""}));
  EXPECT_TRUE(options->tty && options->output && !options->errors && !options->input);
  EXPECT_TRUE(
      failed_with(parse_remote_command_options(*routed("/exec/n/w/a", "output=1")), "command"));
  EXPECT_TRUE(failed_with(parse_remote_command_options(*routed("/attach/n/w/a")), "at least one"));
  for (const char* query : {"a=%", "a=%4", "a=%4g", "a=%-1"}) {
    EXPECT_TRUE(failed_with(routed("/pods", query), "broken escape")) << query;
  }
}

TEST(NodeApiRequests, LogOptionsAreChecked) {
  EXPECT_EQ(log_options("sinceSeconds=60")->query.since, sample::kNoon - 1min);
  EXPECT_EQ(log_options("sinceSeconds=9223372036854775807")->query.since, WallTime());
  EXPECT_EQ(log_options("sinceTime=2026-01-01T12%3A00%3A00Z")->query.since, sample::kNoon);
  EXPECT_EQ(log_options("tailLines=0")->query.tail, 0);
  EXPECT_TRUE(failed_with(log_options("tailLines=-1"), "tailLines"));
  EXPECT_TRUE(failed_with(log_options("limitBytes=0"), "limitBytes"));
  EXPECT_TRUE(failed_with(log_options("sinceTime=noon"), "RFC 3339"));
  EXPECT_TRUE(failed_with(log_options("sinceTime=x&sinceSeconds=1"), "not both"));
  EXPECT_TRUE(failed_with(log_options("stream=Stderr"), "together"));
}

TEST(NodeApiRequests, TheClientsFirstProtocolThatWeSpeakIsChosen) {
  const http::Headers offer{{"upgrade", "SPDY/3.1"},
                            {"X-Stream-Protocol-Version", "v4.base64.channel.k8s.io"},
                            {"X-Stream-Protocol-Version", "v9.channel.k8s.io, v2.channel.k8s.io"},
                            {"X-Stream-Protocol-Version", "v4.channel.k8s.io"}};
  EXPECT_EQ(choose_protocol(Route::kExec, offer)->name, "v2.channel.k8s.io");
  EXPECT_TRUE(failed_with(choose_protocol(Route::kPortForward, offer), "portforward.k8s.io"));
  EXPECT_EQ(choose_protocol(Route::kExec, {{"Upgrade", "SPDY/3.1"}}).error().status, 400);
  EXPECT_EQ(choose_protocol(Route::kExec, {{"Upgrade", "WebSocket"}})->name, "");
}

TEST(NodeApiRequests, PortsMayBeListedOrRepeated) {
  EXPECT_EQ(parse_forwarded_ports(*routed("/portForward/n/w", "port=80%2C65535&port=1")),
            (std::vector{80, 65535, 1}));
  for (const char* query : {"", "port=", "port=80,", "port=65536", "port=http", "ports=80"}) {
    EXPECT_FALSE(parse_forwarded_ports(*routed("/portForward/n/w", query))) << query;
  }
}

TEST(NodeApiPodLookup, OfPodsWithOneNameTheApiServersIsMeant) {
  std::vector<NodePod> pods(3, node_pod());
  pods[1].api_uid = kube::Uid("mirror");
  pods[2].api_uid = kube::Uid("old");
  pods[2].stopping = true;
  EXPECT_EQ(find_pod(pods, {"ns", "web"})->api_uid.str(), "mirror");
  EXPECT_EQ(find_pod(pods, {"ns", "web", "old"})->api_uid.str(), "old");
  EXPECT_FALSE(find_pod(pods, {"other", "web"}));
}

TEST(NodeApiPodLookup, ACrashLoopShowsItsLastRun) {
  const NodePod crashed = node_pod(R"(, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
      "lastState": {"terminated": {"containerID": "docker://last"}})");
  EXPECT_EQ(find_log_container(crashed, "a", false)->id.str(), "last");
  EXPECT_EQ(find_log_container(crashed, "a", true)->id.str(), "last");
  EXPECT_TRUE(failed_with(find_running_container(crashed, "a"), "not running"));
  const NodePod pulling = node_pod(R"(, "state": {"waiting": {"reason": "ImagePullBackOff"}})");
  EXPECT_TRUE(
      failed_with(find_log_container(pulling, "a", false), "trying and failing to pull image"));
}

TEST(NodeApiCommands, OnlyTheStreamsThatWereAskedForAreTakenAndEachOnce) {
  std::vector<Channel> awaited = command_channels({.output = true}, {});
  CommandStreams streams;
  const auto add = [&](StreamId id, const char* type) {
    return streams.add({StreamEvent::Type::kOpen, id, false, "", {{"streamtype", type}}}, awaited);
  };
  EXPECT_TRUE(add(1, "error"));
  EXPECT_FALSE(add(3, "error") || add(3, "stdin") || add(3, "other") || add(0, "stdout"));
  EXPECT_FALSE(awaited.empty());
  EXPECT_TRUE(add(3, "stdout"));
  EXPECT_TRUE(awaited.empty());
}

TEST(NodeApiChannels, AMessageMayBeCutAnywhere) {
  ChannelDecoder text({.transport = Protocol::Transport::kBase64WebSocket});
  EXPECT_EQ(text.feed("", true), std::nullopt);
  EXPECT_EQ(text.feed("2aG", false), std::nullopt);
  EXPECT_EQ(text.feed("Vs\r\nbG8", false), (StreamEvent{.stream = 3, .data = "hel"}));
  EXPECT_EQ(text.feed("=", true), (StreamEvent{.stream = 3, .data = "lo"}));
  EXPECT_EQ(text.feed("0YQ==", false), (StreamEvent{.stream = 1, .data = "a"}));
  EXPECT_TRUE(failed_with(text.feed("YQ==", true), "base64"));
}

TEST(NodeApiChannels, OnlyVersion5FinishesAStream) {
  ChannelDecoder fifth({.transport = Protocol::Transport::kWebSocket, .version = 5});
  EXPECT_EQ(fifth.feed("\xff", false), std::nullopt);
  EXPECT_EQ(fifth.feed("\x04", true), (StreamEvent{.stream = 5, .last = true}));
  EXPECT_TRUE(failed_with(fifth.feed("\xff\x01\x02", false), "one channel"));
  ChannelDecoder fourth({.transport = Protocol::Transport::kWebSocket, .version = 4});
  EXPECT_FALSE(fourth.feed("\xff\x04", true).value()->last);
}

TEST(NodeApiCommands, SizesMayBeCutJoinedOrNonsense) {
  SizeReader sizes;
  EXPECT_FALSE(sizes.feed(R"({"Width":80,)"));
  EXPECT_EQ(sizes.feed("\"Height\":24}\n"), (TerminalSize{80, 24}));
  EXPECT_FALSE(sizes.feed(std::string(10000, '[') + R"(}{"Width":-1,"Height":99999})"));
  EXPECT_EQ(sizes.feed(R"({"Width":1,"Height":2}{"Width":3,"Height":4})"), (TerminalSize{3, 4}));
}

}  // namespace
}  // namespace minion::executor::server
