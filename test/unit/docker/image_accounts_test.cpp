#include "executor/runtime/docker/image_accounts.h"

#include "docker/fake_docker.h"
#include "docker/samples.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

TEST(ImageAccounts, AreReadOnceAnImageButAgainAfterAFailureAndLeaveNoContainer) {
  Loop loop;
  test::FakeDocker server(loop);
  api::Client client(loop, server.socket());
  const Owner owner = sample_host(CgroupPlan::Method::kParent).owner;
  ImageAccounts accounts(client, owner);
  int archive_status = 500;
  int containers = 0;
  server.handler = [&](const std::string& request) {
    containers += request.starts_with("POST") ? 1 : request.starts_with("DELETE") ? -1 : 0;
    return test::FakeDocker::Reply{request.starts_with("GET") ? archive_status : 200, "{}"};
  };
  EXPECT_TRUE(
      test::failed_with(run_until_done(loop, accounts.find("sha256:1", "1:2")), "/etc/group"));
  archive_status = 404;
  EXPECT_EQ(run_until_done(loop, accounts.find("sha256:1", "1:2")), (Account{1, 2}));
  EXPECT_EQ(containers, 0);
  server.requests.clear();
  EXPECT_EQ(run_until_done(loop, accounts.find("sha256:1", "1:3")), (Account{1, 3}));
  EXPECT_TRUE(server.requests.empty());
}

}  // namespace
}  // namespace minion::executor::docker
