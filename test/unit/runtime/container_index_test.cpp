#include "executor/runtime/container_index.h"

#include <gmock/gmock.h>

namespace minion::executor {
namespace {

using testing::ElementsAre;

Container container(const char* pod, const char* id, Duration created) {
  return {
      .id = ContainerId(id), .identity = {.pod_uid = kube::Uid(pod)}, .created = WallTime(created)};
}

TEST(ContainerIndex, GivesEachPodItsOwnContainersOldestFirst) {
  ContainerIndex index;
  const Container late = container("a", "1", 2s);
  const Container early = container("a", "2", 1s);
  const Container other = container("b", "3", 0s);
  for (const Container& each : {late, other, early}) EXPECT_TRUE(index.put(each));
  EXPECT_THAT(index.of(kube::Uid("a")), ElementsAre(early, late));
  EXPECT_THAT(index.of(kube::Uid("b")), ElementsAre(other));
  EXPECT_THAT(index.of(kube::Uid("c")), ElementsAre());
}

TEST(ContainerIndex, SaysWhetherAnythingHasChanged) {
  ContainerIndex index;
  Container only = container("a", "1", 0s);
  index.put(only);
  EXPECT_FALSE(index.put(only));
  only.state = Container::State::kRunning;
  EXPECT_TRUE(index.put(only));
  EXPECT_THAT(index.of(kube::Uid("a")), ElementsAre(only));

  EXPECT_FALSE(index.remove(kube::Uid("a"), ContainerId("2")));
  EXPECT_TRUE(index.remove(kube::Uid("a"), only.id));
  EXPECT_TRUE(index.pods().empty());
}

}  // namespace
}  // namespace minion::executor
