#include "common/contract/node_file.h"
#include "common/contract/task.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::contract {
namespace {

Resources cost_of(std::string_view spec) {
  return pod_resources(kube::decode_pod_spec(Json::parse(spec).value()), kDefaultContainerLimits);
}

CpuAndMemory amounts(int millicpu, int memory) {
  return {Millicpu(millicpu), mebibytes(memory)};
}

TEST(PodResources, CpuAndMemoryAreDefaultedSeparately) {
  EXPECT_EQ(cost_of(R"({"containers": [{}]})"), (Resources{amounts(250, 68), amounts(250, 68)}));
  EXPECT_EQ(cost_of(R"({"containers": [{"resources": {"requests": {"cpu": "100m"},
                                                      "limits": {"memory": "128M"}}}]})"),
            (Resources{amounts(100, 127), amounts(250, 127)}));
  EXPECT_EQ(cost_of(R"({"containers": [{"resources": {"requests": {"cpu": 0, "memory": 0}}}]})"),
            (Resources{amounts(10, 32), amounts(250, 68)}));
}

TEST(PodResources, AnInitContainerCountsWithTheSidecarsBeforeIt) {
  EXPECT_EQ(cost_of(R"({"initContainers": [{"restartPolicy": "Always"},
                                           {"resources": {"limits": {"cpu": 2}}},
                                           {"restartPolicy": "Always"}], "containers": [{}]})")
                .requests,
            amounts(2250, 196));
}

TEST(PodResources, AbsurdRequestsDoNotWrapAround) {
  const std::string huge = R"({"resources": {"limits": {"cpu": "8E", "memory": "7Ei"}}})";
  const CpuAndMemory total = cost_of(R"({"containers": [)" + huge + "," + huge + "]}").requests;
  EXPECT_GT(total.cpu.count, INT64_MAX / 2);
  EXPECT_GT(total.memory.count, INT64_MAX / 2);
}

TEST(PodResources, LimitsStopAtWhatMesosCanApply) {
  const Resources cost = cost_of(R"({"containers": [{"resources": {
      "requests": {"cpu": "100m", "memory": "60Mi"}, "limits": {"cpu": "500M", "memory": "7Ei"}}}]})");
  EXPECT_EQ(cost.requests, amounts(100, 64));
  EXPECT_EQ(cost.limits, (CpuAndMemory{Millicpu(100'000'000), mebibytes(std::int64_t{8} << 30)}));
}

TEST(PodResources, LimitsCoverTheLeastMemoryThatDockerGivesAContainer) {
  std::string containers;
  for (int i = 0; i < 10; ++i) containers += R"({"resources": {"limits": {"memory": "128m"}}},)";
  containers.pop_back();
  EXPECT_EQ(cost_of(R"({"containers": [)" + containers + "]}").limits.memory, mebibytes(64));
}

TEST(PodResources, LimitsCoverWhatMemoryVolumesCanHold) {
  const Resources cost = cost_of(R"({"containers": [{}], "volumes": [{"emptyDir": {}},
      {"emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}},
      {"emptyDir": {"medium": "Memory", "sizeLimit": "1Ti"}}, {"emptyDir": {"medium": "Memory"}}]})");
  EXPECT_EQ(cost.requests, amounts(250, 68));
  EXPECT_EQ(cost.limits, amounts(250, 68 + 10 + 80 + 80));
}

TEST(TaskData, VersionOneReadsAndWritesAsItAlwaysHas) {
  const std::string stored =
      R"({"version":1,"pod":{"uid":"u","namespace":"ns","name":"web"},)"
      R"("node":{"name":"n","ip":"10.0.0.1"},"offer":"o",)"
      R"("ports":[{"protocol":"UDP","containerPort":53,"hostPort":31000,"name":"dns"}],)"
      R"("defaultLimits":{"millicpu":100,"bytes":1048576}})";
  const Placement placement{kube::Uid("u"),
                            "ns",
                            "web",
                            "n",
                            "10.0.0.1",
                            mesos::OfferId("o"),
                            {{"dns", "UDP", 53, 31000}},
                            amounts(100, 1)};
  EXPECT_EQ(decode_placement(stored), placement);
  EXPECT_EQ(encode_placement(placement), stored);
  EXPECT_EQ(decode_end_reason(R"({"version":1,"ending":"agent-unfit"})"),
            TaskEndReason::kAgentUnfit);
  EXPECT_EQ(decode_end_reason(R"({"version":1,"ending":"port-taken"})"), TaskEndReason::kPortTaken);
  EXPECT_TRUE(test::failed_with(decode_placement(R"({"version":2})"), "version 2"));
  EXPECT_EQ(decode_end_reason(stored), std::nullopt);
}

TEST(TaskData, CarriesTheCpuLimitOfTheTask) {
  const Placement placement{.node_name = "n", .cpu_limit = Millicpu(1500)};
  EXPECT_EQ(decode_placement(encode_placement(placement)), placement);
}

TEST(TaskIds, LeadBackToThePodAndDiffer) {
  Random random(1);
  const mesos::TaskId first = new_task_id(kube::Uid("a-b"), random);
  EXPECT_NE(first, new_task_id(kube::Uid("a-b"), random));
  EXPECT_EQ(pod_of_task(first), kube::Uid("a-b"));
  EXPECT_EQ(pod_of_task(mesos::TaskId("pod.x")), std::nullopt);
}

TEST(NodeFile, ReadsVersionOne) {
  const test::TempDir root;
  EXPECT_EQ(read_node_file(root.path()).value(), std::nullopt);
  root.write("node.json", R"({"version":1,"name":"n","ip":"10.0.0.1"})");
  EXPECT_EQ(read_node_file(root.path()).value(), (NodeIdentity{"n", "10.0.0.1"}));
  root.write("node.json", R"({"version":1,"name":"n","ip":"10.0.0.1","mesosPorts":""})");
  EXPECT_EQ(read_node_file(root.path()).value(), (NodeIdentity{"n", "10.0.0.1", ""}));
}

}  // namespace
}  // namespace minion::contract
