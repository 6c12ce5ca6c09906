#include "executor/runtime/docker/api/client.h"

#include "docker/fake_docker.h"
#include "executor/runtime/docker/api/streams.h"
#include "executor/runtime/docker/streams.h"
#include "executor/runtime/image_names.h"
#include "support/results.h"

namespace minion::executor::docker::api {
namespace {

using test::failed_with;
using test::succeeded;
using Reply = test::FakeDocker::Reply;

class DockerClient : public testing::Test {
 protected:
  void always(int status, const std::string& body) {
    server.handler = [=](const std::string&) { return Reply{status, body}; };
  }
  template <class T>
  T run(Task<T> task) {
    return run_until_done(loop, std::move(task));
  }

  Loop loop;
  test::FakeDocker server{loop};
  Client client{loop, server.socket()};
};

TEST_F(DockerClient, SpeaksTheOldestVersionThatBothKnow) {
  always(200, R"({"ApiVersion": "1.47", "MinAPIVersion": "1.9"})");
  ASSERT_TRUE(succeeded(run(client.connect())));
  EXPECT_EQ(server.requests, (std::vector<std::string>{"GET /version", "GET /v1.41/info"}));

  always(200, R"({"ApiVersion": "1.52", "MinAPIVersion": "1.44"})");
  ASSERT_TRUE(succeeded(run(client.connect())));
  EXPECT_EQ(server.requests.back(), "GET /v1.44/info");
}

TEST_F(DockerClient, RefusesAnOldDockerAndWhatIsNoDocker) {
  always(200, R"({"ApiVersion": "1.40", "Version": "19.03.15"})");
  EXPECT_TRUE(failed_with(run(client.connect()), "Docker 19.03.15 is too old"));
  always(200, "{}");
  EXPECT_TRUE(failed_with(run(client.connect()), "not Docker"));
  always(200, "<html>");
  EXPECT_TRUE(failed_with(run(client.connect()), "reading Docker's answer"));
}

TEST_F(DockerClient, TellsARefusalFromSilence) {
  always(500, R"({"message": "port is already allocated"})");
  EXPECT_EQ(run(client.start("a")).error(),
            (Error{"port is already allocated", code_of(Refusal::kOther)}));

  Client absent(loop, server.socket() + ".absent");
  EXPECT_FALSE(run(absent.start("a")).error().as<Refusal>());
}

TEST_F(DockerClient, APullCanFailInsideA200) {
  always(200, R"({"status": "Downloading"})"
              "\r\n"
              R"({"errorDetail": {"message": "unexpected EOF"}, "error": "short"})"
              "\r\n");
  EXPECT_TRUE(failed_with(run(client.pull_image("web:1", {})), "unexpected EOF"));
}

TEST_F(DockerClient, NeverPullsEveryTag) {
  always(200, "{}\n");
  for (const auto& [name, asked] : StringMap{{"web", "web%3Alatest"},
                                             {"host:5000/web", "host%3A5000%2Fweb%3Alatest"},
                                             {"web:1", "web%3A1"},
                                             {"web@sha256:ab", "web%40sha256%3Aab"},
                                             {"a&tag=b", "a%26tag%3Db%3Alatest"}}) {
    ASSERT_TRUE(succeeded(run(client.pull_image(name, {}))));
    EXPECT_EQ(server.requests.back(), "POST /v1.41/images/create?fromImage=" + asked);
  }
}

TEST_F(DockerClient, WhatIsGoneIsStoppedAndRemoved) {
  always(404, R"({"message": "No such container"})");
  EXPECT_TRUE(succeeded(run(client.stop("a", 1s))));
  EXPECT_TRUE(succeeded(run(client.remove("a"))));
  EXPECT_FALSE(run(client.inspect("a")).value());
  EXPECT_TRUE(failed_with(run(client.start("a")), "No such container"));
}

TEST_F(DockerClient, WaitsForARemovalThatIsUnderWay) {
  server.handler = [&](const std::string&) {
    return Reply{server.requests.size() < 3 ? 409 : 404, "{}"};
  };
  EXPECT_TRUE(succeeded(run(client.remove("a"))));
  EXPECT_EQ(server.requests.size(), 3U);
}

TEST_F(DockerClient, TheEndOfTheEventsIsAFailure) {
  always(200, R"({"Action": "exec_start: sh -c a:b", "Actor": {"ID": "abc"}})"
              "\n");
  auto events = run(client.events({"a=b"}, {"exec_start"}));
  ASSERT_TRUE(succeeded(events));
  const auto event = run(events->next());
  ASSERT_TRUE(succeeded(event));
  EXPECT_EQ(event->container_id, "abc");
  EXPECT_EQ(event->action, "exec_start");
  EXPECT_TRUE(failed_with(run(events->next()), "ended"));
}

TEST_F(DockerClient, ALogsTailHasFramesUnlessItIsATerminals) {
  DockerStreams streams(client);
  always(200, std::string("\1\0\0\0\0\0\0\0061Z one\2\0\0\0\0\0\0\0062Z two", 28));
  EXPECT_EQ(run(read_log_tail(streams, ContainerId("a"), false, 80, 5)), "netwo");
  server.handler = [](const std::string& /*request*/) {
    return Reply{200, "8\r\n1Z one\r\n\r\n0\r\n\r\n", /*chunked=*/true};
  };
  EXPECT_EQ(run(read_log_tail(streams, ContainerId("a"), true, 80, 100)), "one\r\n");
}

TEST_F(DockerClient, DoesNotStayAttachedToAContainerThatHasExited) {
  StreamCalls streams(client);
  always(200, R"({"State": {"Running": true}})");
  EXPECT_TRUE(succeeded(run(streams.attach("a", {}))));
  always(200, R"({"State": {"Running": false}})");
  EXPECT_TRUE(failed_with(run(streams.attach("a", {})), "not running"));
}

TEST(RegistryDigest, IsThatOfTheRepositoryThatWasNamed) {
  const std::vector<std::string> digests{"r.test:5000/web@sha256:1", "web@sha256:2"};
  EXPECT_EQ(registry_digest("docker.io/web:1", digests), "docker.io/library/web@sha256:2");
  EXPECT_EQ(registry_digest("r.test:5000/web", digests), "r.test:5000/web@sha256:1");
  EXPECT_EQ(registry_digest("web:1@sha256:3", digests), "docker.io/library/web@sha256:3");
  EXPECT_EQ(registry_digest("retagged", digests), "r.test:5000/web@sha256:1");
  EXPECT_EQ(registry_digest("web:1", {}), "");
}

TEST(DockerEndpoint, IsALocalSocket) {
  EXPECT_EQ(socket_path("unix:///run/docker.sock"), "/run/docker.sock");
  EXPECT_EQ(socket_path("/run/docker.sock"), "/run/docker.sock");
  EXPECT_TRUE(failed_with(socket_path("tcp://docker.example:2375"), "unix:///PATH"));
  EXPECT_TRUE(failed_with(socket_path("/" + std::string(200, 'a')), "too long"));
}

TEST(DockerTypes, TwoHostPortsCanShareAContainerPort) {
  const Json body = encode({.ports = {{53, "udp", "", 31000}, {53, "udp", "10.0.0.1", 31001}}});
  EXPECT_EQ(body["HostConfig"]["PortBindings"].dump(),
            R"({"53/udp":[{"HostIp":"","HostPort":"31000"},)"
            R"({"HostIp":"10.0.0.1","HostPort":"31001"}]})");
}

TEST(DockerTypes, AReadOnlyMountLeavesThoseBeneathItAlone) {
  const Json body = encode({.mounts = {{"/host", "/in", true}}});
  EXPECT_TRUE(
      body["HostConfig"]["Mounts"].items()[0]["BindOptions"]["ReadOnlyNonRecursive"].boolean());
}

TEST(DockerTypes, AMemoryLimitLeavesNoSwap) {
  EXPECT_EQ(encode(CreateRequest{.resources = {.memory = mebibytes(8)}})["HostConfig"]["MemorySwap"]
                .integer(),
            8 << 20);
  EXPECT_FALSE(encode(CreateRequest())["HostConfig"]["MemorySwap"]);
}

}  // namespace
}  // namespace minion::executor::docker::api
