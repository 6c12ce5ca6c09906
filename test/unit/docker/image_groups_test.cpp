#include "executor/runtime/docker/image_groups.h"

#include "docker/fake_docker.h"
#include "docker/samples.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

constexpr std::string_view kPasswd = "# users\nroot:x:0:0::/:/bin/sh\napp:x:1000:1000::/:/bin/sh";

TEST(ImageGroups, AreThoseThatListTheUsersWholeName) {
  constexpr std::string_view kGroup =
      "app:x:1000:app\nvideo:x:44:other,app\r\n\n#old:x:45:app\nbroken\napps:x:46:apps\nlast:x:47:"
      "app";
  EXPECT_EQ(groups_of_user("1000", kPasswd, kGroup), (GroupIds{44, 47}));
  EXPECT_EQ(groups_of_user("app", "", kGroup), (GroupIds{44, 47}));
  EXPECT_EQ(groups_of_user("0", kPasswd, kGroup), GroupIds());
  EXPECT_EQ(groups_of_user("2000", kPasswd, "empty:x:5:,\n"), GroupIds());
}

TEST(ImageGroups, AreBounded) {
  std::string group;
  for (int id = 0; id <= 1024; ++id) group += fmt::format("g{0}:x:{0}:app\n", id);
  EXPECT_TRUE(test::failed_with(groups_of_user("app", "", group), "more than 1024 groups"));
}

TEST(ImageGroups, AreReadOnceAnImageButAgainAfterAFailureAndLeaveNoContainer) {
  Loop loop;
  test::FakeDocker server(loop);
  api::Client client(loop, server.socket());
  const Owner owner = sample_host(CgroupPlan::Method::kParent).owner;
  ImageGroups groups(client, owner);
  int archive_status = 500;
  int containers = 0;
  server.handler = [&](const std::string& request) {
    containers += request.starts_with("POST") ? 1 : request.starts_with("DELETE") ? -1 : 0;
    return test::FakeDocker::Reply{request.starts_with("GET") ? archive_status : 200, "{}"};
  };
  EXPECT_EQ(run_until_done(loop, groups.find("sha256:1", "1000")), GroupIds());
  EXPECT_TRUE(server.requests.empty());

  EXPECT_TRUE(
      test::failed_with(run_until_done(loop, groups.find("sha256:1", "1:2")), "/etc/group"));
  archive_status = 404;
  EXPECT_EQ(run_until_done(loop, groups.find("sha256:1", "1:2")), GroupIds());
  EXPECT_EQ(containers, 0);
  server.requests.clear();
  EXPECT_EQ(run_until_done(loop, groups.find("sha256:1", "1:3")), GroupIds());
  EXPECT_TRUE(server.requests.empty());
}

}  // namespace
}  // namespace minion::executor::docker
