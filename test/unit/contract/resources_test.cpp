#include "common/contract/resources.h"

#include <gtest/gtest.h>

namespace minion::contract {
namespace {

kube::PodSpec spec_of(std::string_view json) {
  kube::PodSpec spec = kube::decode_pod_spec(Json::parse(json).value());
  EXPECT_EQ(spec.unsupported_fields, std::vector<std::string>());
  return spec;
}

kube::PodSpec with_resources(const std::string& resources) {
  return spec_of(R"({"containers": [{"resources": {)" + resources + "}}]}");
}

Resources of_first_container(const kube::PodSpec& pod, const Defaults& defaults = {}) {
  return container_resources(pod, pod.containers.front(), defaults);
}

CpuAndMemory amounts(int millicpu, int memory) {
  return {Millicpu(millicpu), mebibytes(memory)};
}

Limits capped_at(int millicpu, int memory) {
  return {Millicpu(millicpu), mebibytes(memory)};
}

const Defaults kOnAnOldAgent = Defaults().without_task_limits();

TEST(ContainerResources, WithoutALimitAContainerBursts) {
  EXPECT_EQ(of_first_container(with_resources("")), (Resources{amounts(250, 64), {}}));
  EXPECT_EQ(of_first_container(with_resources(R"("requests": {"memory": "128Mi"})")),
            (Resources{amounts(250, 128), {}}));
  EXPECT_EQ(of_first_container(with_resources(R"("limits": {"cpu": 0, "memory": "1Gi"})")),
            (Resources{amounts(0, 1024), {.memory = mebibytes(1024)}}));
  EXPECT_EQ(of_first_container(with_resources(""), kNoDefaults), Resources());
}

TEST(ContainerResources, ADefaultLimitCapsButNeverBelowARequest) {
  const Defaults defaults{.limits = capped_at(100, 512)};
  EXPECT_EQ(of_first_container(with_resources(""), defaults),
            (Resources{amounts(100, 64), capped_at(100, 512)}));
  EXPECT_EQ(of_first_container(with_resources(R"("requests": {"memory": "1Gi"})"), defaults).limits,
            capped_at(100, 1024));
}

TEST(ContainerResources, ADebugContainerHasNoRequestAndNoLimitOfItsOwn) {
  const kube::PodSpec pod = spec_of(R"({"containers": [{}], "ephemeralContainers": [{}]})");
  EXPECT_EQ(container_resources(pod, pod.ephemeral_containers[0], kOnAnOldAgent), Resources());
}

TEST(PodResources, APodHasALimitOnlyIfEveryContainerHasOne) {
  EXPECT_EQ(pod_resources(spec_of(R"({"containers": [
                {"resources": {"limits": {"cpu": 1, "memory": "100Mi"}}},
                {"resources": {"limits": {"memory": "1Mi"}}}]})"),
                          {}),
            (Resources{amounts(1250, 101), {.memory = mebibytes(106)}}));
}

TEST(PodResources, ThePodsOwnResourcesReplaceItsContainersAndItsOverheadIsAdded) {
  const kube::PodSpec pod = spec_of(R"({"containers": [{}, {}], "overhead": {"memory": "10Mi"},
      "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "200Mi"}}})");
  EXPECT_EQ(pod_resources(pod, {}), (Resources{amounts(100, 210), {.memory = mebibytes(210)}}));
  EXPECT_EQ(of_first_container(pod), (Resources{{}, {.memory = mebibytes(200)}}));
  EXPECT_EQ(task_size(pod, {}), amounts(100, 214));
}

TEST(PodResources, APodWithOnlyLimitsRequestsWhatItsContainersDo) {
  EXPECT_EQ(pod_resources(spec_of(R"({"resources": {"limits": {"cpu": 2, "memory": "200Mi"}},
                "containers": [{"resources": {"requests": {"memory": "50Mi"}}}, {}]})"),
                          {}),
            (Resources{amounts(2000, 50), capped_at(2000, 200)}));
}

TEST(PodResources, ExtendedResourcesAndStorageAreSummedLikeTheOthers) {
  const kube::ResourceList total = other_requests(spec_of(R"({"overhead": {"a.io/x": 1},
      "initContainers": [{"resources": {"limits": {"a.io/x": 3, "ephemeral-storage": "1Mi"}}}],
      "containers": [{"resources": {"limits": {"a.io/x": 1, "a.io/y": 2, "a.io/z": 0}}},
                     {"resources": {"limits": {"a.io/y": 2, "hugepages-2Mi": 0}}}]})"));
  EXPECT_EQ(total, (kube::ResourceList{.ephemeral_storage = mebibytes(1),
                                       .extended = {{"a.io/x", 4}, {"a.io/y", 4}}}));
}

TEST(TaskSize, IsTheRequestsOrOnAnOldAgentTheLimits) {
  const auto pod = with_resources(R"("requests": {"cpu": "100m"}, "limits": {"memory": "128M"})");
  EXPECT_EQ(task_size(pod, {}), amounts(100, 127));
  EXPECT_EQ(task_size(pod, kOnAnOldAgent), amounts(250, 127));
  const auto empty = with_resources(R"("requests": {"cpu": 0, "memory": 0})");
  EXPECT_EQ(task_size(empty, {}), amounts(10, 32));
  EXPECT_EQ(task_size(empty, kOnAnOldAgent), amounts(250, 68));
}

TEST(TaskSize, AnInitContainerCountsWithTheSidecarsBeforeIt) {
  EXPECT_EQ(task_size(spec_of(R"({"containers": [{}], "initContainers": [
                {"restartPolicy": "Always"}, {"resources": {"limits": {"cpu": 2}}},
                {"restartPolicy": "Always"}]})"),
                      {}),
            amounts(2250, 196));
}

TEST(TaskSize, AbsurdRequestsDoNotWrapAround) {
  const std::string huge = R"({"resources": {"limits": {"cpu": "8E", "memory": "7Ei"}}})";
  const auto total = task_size(spec_of(R"({"containers": [)" + huge + "," + huge + "]}"), {});
  EXPECT_GT(total.cpu.count, INT64_MAX / 2);
  EXPECT_GT(total.memory.count, INT64_MAX / 2);
}

TEST(TaskSize, OnAnOldAgentCoversTheLeastMemoryThatDockerGivesAContainer) {
  std::string containers;
  for (int i = 0; i < 10; ++i) containers += R"({"resources": {"limits": {"memory": "128m"}}},)";
  containers.pop_back();
  EXPECT_EQ(task_size(spec_of(R"({"containers": [)" + containers + "]}"), kOnAnOldAgent).memory,
            mebibytes(64));
}

TEST(TaskSize, OnAnOldAgentCoversWhatMemoryVolumesCanHold) {
  const kube::PodSpec pod = spec_of(R"({"containers": [{}], "volumes": [{"emptyDir": {}},
      {"emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}},
      {"emptyDir": {"medium": "Memory", "sizeLimit": "1Ti"}}, {"emptyDir": {"medium": "Memory"}}]})");
  EXPECT_EQ(task_size(pod, {}), amounts(250, 68));
  EXPECT_EQ(task_size(pod, kOnAnOldAgent), amounts(250, 68 + 10 + 80 + 80));
}

}  // namespace
}  // namespace minion::contract
