#include "scheduler/model/trim.h"

#include <gmock/gmock.h>

namespace minion::scheduler {
namespace {

TEST(Trim, APodKeepsWhatPlacementReadsAndNoneOfItsBulk) {
  const std::string bulk(2000, 'x');
  Json object = Json::parse(R"({"spec": {"containers": [{"name": "a", "args": ["-v"],
      "env": [{"name": "A", "value": "1"}], "ports": [{"containerPort": 80}],
      "resources": {"requests": {"cpu": "1"}}}],
      "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}})")
                    .value();
  const StringMap annotations = {
      {"example.com/long", bulk}, {"example.com/seat", "2"}, {"k8s.mesosphere.io/holds", bulk}};
  object.set("metadata", Json().set("annotations", annotations));

  const Pod pod = trimming(decode_pod)(object);
  EXPECT_THAT(pod.meta.annotations, testing::ElementsAre(testing::Key("example.com/seat"),
                                                         testing::Key("k8s.mesosphere.io/holds")));
  const kube::Container& container = pod.spec.containers.at(0);
  EXPECT_EQ(container.args.capacity() + container.env.capacity(), 0);
  EXPECT_EQ(container.ports.size(), 1);
  EXPECT_EQ(container.requests.cpu, Millicpu(1000));
  EXPECT_EQ(pod.claims().at(0)->claim, "data");
}

}  // namespace
}  // namespace minion::scheduler
