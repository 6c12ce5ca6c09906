// The spellings that the behaviour cases cannot reach, or that would take too many pods.
#include "common/base/paths.h"
#include "executor/pods/probes/http_request.h"
#include "executor/volumes/mount_points.h"
#include "executor/volumes/pod_volumes.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

TEST(CleanPath, GivesTheShortestSpelling) {
  for (const auto& [path, clean] : {std::pair("//a/./b//", "/a/b"),
                                    {"/../a/b/..", "/a"},
                                    {"a/../../..b", "../..b"},
                                    {"//", "/"},
                                    {"./", ""}}) {
    EXPECT_EQ(clean_path(path), clean);
  }
}

TEST(SeccompProfile, IsFoundUnderItsCleanName) {
  const kube::Pod pod = sample::pod(
      R"("securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "./a/"}})");
  EXPECT_EQ(pod.spec.security.inherited.seccomp.name, "a");
}

TEST(HostPath, ThatIsRelativeIsNotMade) {
  const test::TempDir root;
  Loop loop;
  const Instance instance{"i", root.path("disk"), root.path("memory")};
  VolumeManager manager({loop, instance}, root.path("kubelet"), {});
  PodVolumes volumes(loop, instance, "", kube::Uid("u1"), manager, nullptr);
  // From any working directory, this leads into the temporary one.
  const std::string path = "../../../../../../../../../../../.." + root.path("made");
  const PodContext context{std::make_shared<const kube::Pod>(sample::pod(
      R"("containers": [{"volumeMounts": [{"name": "v"}]}],
         "volumes": [{"name": "v", "hostPath": {"path": ")" +
      path + "\"}}]"))};
  EXPECT_TRUE(test::failed_with(run_until_done(loop, volumes.set_up(context)), "not an absolute"));
  EXPECT_FALSE(path_exists(root.path("made")));
}

TEST(NodeResolver, LosesItsTrailingDotsAndRepeats) {
  const kube::DnsConfig node = parse_resolv_conf(
      "nameserver 10.0.0.1\nnameserver 10.0.0.1\nsearch lan. . lan " + std::string(254, 'x'));
  EXPECT_EQ(resolv_conf(sample::pod(), {}, node).text, "search lan\nnameserver 10.0.0.1\n");
}

TEST(MountPoints, AreNotMadeAmongTheGenerationsOrWithoutBound) {
  const test::TempDir root;
  const std::string volume = root.path("volume");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(volume, {{"a", {"1"}}})));
  const auto nest = [&](const std::string& path) {
    return make_nested_mount_points({{volume, "/v"}, {root.path(), path}}, {volume});
  };
  EXPECT_TRUE(test::failed_with(nest("/v/..data/in"), "inside the read-only \"/v\""));
  std::string deep = "/v";
  for (int level = 0; level < 1025; ++level) deep += "/d";
  EXPECT_TRUE(test::failed_with(nest(deep), "more than 1024 names"));
  EXPECT_TRUE(test::succeeded(nest("/v2/in")));
  EXPECT_EQ(list_directory(volume).value().size(), 3);
  EXPECT_EQ(read_file(volume + "/a"), "1");
}

TEST(MountPoints, KeepNothingOfAKeyThatIsGone) {
  const test::TempDir root;
  const std::string volume = root.path("volume");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(volume, {{"a", {"secret"}}})));
  ASSERT_TRUE(test::succeeded(make_mount_point_in_atomic_dir(volume, "a", false)));
  EXPECT_EQ(read_file(volume + "/a"), "secret");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(volume, {})));
  EXPECT_EQ(read_file(volume + "/a"), "");
}

TEST(HttpGet, KeepsControlCharactersOutOfTheRequest) {
  EXPECT_EQ(request_target("/a\r\nB: c?d"), "/a%0D%0AB:%20c%3Fd");
  EXPECT_EQ(request_target("/a?b c"), "/a?b%20c");
  EXPECT_EQ(request_target(""), "/");
  EXPECT_TRUE(test::failed_with(first_request({}, {{"a", std::string("b\0c", 3)}}, ""), "\"A\""));
}

TEST(HttpGet, FollowsARedirectOnlyOnItsOwnHost) {
  const auto next = [](const std::string& host, const std::string& location) {
    const auto request =
        follow_redirect({{"http", host, "80", "/a/b?c"}}, {302, {{"location", location}}});
    return request ? request->url.str() : "";
  };
  EXPECT_EQ(next("10.0.0.1", "https://10.0.0.1"), "https://10.0.0.1:443/");
  EXPECT_EQ(next("10.0.0.1", "//10.0.0.1:81//d"), "http://10.0.0.1:81//d");
  EXPECT_EQ(next("10.0.0.1", "#part"), "http://10.0.0.1:80/a/b?c");
  EXPECT_EQ(next("[fd00:0::1]", "d?e=/f"), "http://[fd00::1]:80/a/d?e=/f");
  for (const char* away : {"//10.0.0.2/", "HTTP://10.0.0.2/", "http://10.0.0.1@other/",
                           "ftp://10.0.0.1/", "file:///etc/hosts", ""}) {
    EXPECT_EQ(next("10.0.0.1", away), "") << away;
  }
}

}  // namespace
}  // namespace minion::executor
