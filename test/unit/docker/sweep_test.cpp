#include "executor/runtime/sweep.h"

#include <fcntl.h>
#include <sys/file.h>

#include "docker/fake_docker.h"
#include "executor/instance/lock.h"
#include "executor/runtime/docker/host_containers.h"
#include "executor/runtime/docker/translate.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

using namespace test;

class Sweep : public testing::Test {
 protected:
  Instance instance(const std::string& root, const std::string& mesos_container_id) const {
    return *identify_instance(host.path(root), host.path("run"), mesos_container_id);
  }

  // Gives the instance a volume of each kind, and a container named by its id.
  Fd bring_to_life(const Instance& owner) {
    Fd lock = lock_instance(owner).value();
    EXPECT_TRUE(succeeded(register_for_sweeping({owner})));
    EXPECT_TRUE(succeeded(replace_file(owner.disk_dir() + "/data", "")));
    EXPECT_TRUE(succeeded(replace_file(owner.memory_dir() + "/secret", "")));
    containers.push(Json::object({{"Id", owner.id},
                                  {"Names", Json().push("/" + container_name(owner, {}))},
                                  {"Labels", encode_labels({{owner}})}}));
    return lock;
  }

  // Gives the ids of the containers that it asked Docker to remove.
  std::string sweep_host(int removal_status = 204) {
    std::string removed;
    server.handler = [&](const std::string& request) -> FakeDocker::Reply {
      if (request.starts_with("GET")) return {200, containers.dump()};
      removed += base_name(request.substr(0, request.find('?')));
      return {removal_status};
    };
    EXPECT_TRUE(succeeded(
        run_until_done(loop, sweep(loop, runtime, no_tree, instance("self", "self"), logs))));
    return removed;
  }

  TempDir host;
  Loop loop;
  FakeDocker server{loop};
  Engine engine{loop, server.socket(), {{.root_dir = host.path()}}, 0, [](const kube::Uid&) {}};
  DockerHostContainers runtime{engine};
  const PodLogOptions logs{host.path("log/pods"), host.path("log/containers")};
  const Result<cgroups::Tree> no_tree = fail("there are no cgroups");
  Json containers = Json::array();
};

TEST_F(Sweep, RemovesTheDeadAndSparesTheLiving) {
  const Instance dead = instance("dead", "dead");
  const Instance live = instance("live", "live");
  bring_to_life(dead);
  const Fd lock = bring_to_life(live);
  const std::string log = host.write("dead/executor.log", "");

  EXPECT_EQ(sweep_host(), "dead");
  EXPECT_TRUE(path_exists(dead.disk_dir() + "/data")) << "its pod may still exist";
  EXPECT_FALSE(path_exists(dead.memory_dir()));
  EXPECT_TRUE(path_exists(log));
  EXPECT_TRUE(path_exists(live.disk_dir() + "/data"));
  EXPECT_TRUE(path_exists(live.memory_dir() + "/secret"));
}

TEST_F(Sweep, SparesAMinionThatIsRestartingItsExecutor) {
  bring_to_life(instance("other", "other"));
  const Fd supervisor = open_file(host.write("other/minion.lock", ""), O_RDONLY).value();
  ASSERT_EQ(flock(supervisor.get(), LOCK_EX), 0);
  EXPECT_EQ(sweep_host(), "");
}

TEST_F(Sweep, RemovesTheSecretsOfAMinionThatLeftNoContainerAndNoSandbox) {
  const Instance dead = instance("dead", "dead");
  bring_to_life(dead);
  containers = Json::array();
  ASSERT_TRUE(succeeded(remove_tree(dead.root_dir)));
  EXPECT_EQ(sweep_host(), "");
  EXPECT_EQ(list_directory(host.path("run/pods")), std::vector<std::string>());
}

TEST_F(Sweep, LeavesADirectoryToTheInstanceThatTookItOver) {
  bring_to_life(instance("shared", "old"));
  const Instance heir = instance("shared", "heir");
  const Fd lock = bring_to_life(heir);
  EXPECT_EQ(sweep_host(), "old");
  EXPECT_TRUE(path_exists(heir.disk_dir() + "/data"));
}

TEST_F(Sweep, RemovesSecretsEvenIfAContainerStays) {
  const Instance dead = instance("dead", "dead");
  bring_to_life(dead);
  EXPECT_EQ(sweep_host(500), "dead");
  EXPECT_FALSE(path_exists(dead.memory_dir()));
}

using Instances = Sweep;

TEST_F(Instances, WithoutMesosTheRootDirectoryNamesTheInstanceAndHasOneExecutor) {
  const Instance local = instance("a", "");
  ASSERT_EQ(symlink("a", host.path("link").c_str()), 0);
  EXPECT_EQ(instance("link", "").id, local.id);
  EXPECT_NE(instance("b", "").id, local.id);

  const Fd lock = bring_to_life(local);
  EXPECT_TRUE(failed_with(lock_instance(local), "another executor runs"));
}

}  // namespace
}  // namespace minion::executor::docker
