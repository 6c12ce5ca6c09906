#include "common/contract/extension.h"
#include "common/contract/node_file.h"
#include "common/contract/task.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::contract {
namespace {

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
                            {{Millicpu(100), mebibytes(1)}, {Millicpu(100), mebibytes(1)}}};
  EXPECT_EQ(decode_placement(stored), placement);
  EXPECT_EQ(Json::parse(encode_placement(placement))->erase("defaults").dump(), stored);
  EXPECT_EQ(decode_end_reason(R"({"version":1,"ending":"agent-unfit"})"),
            TaskEndReason::kAgentUnfit);
  EXPECT_EQ(decode_end_reason(R"({"version":1,"ending":"port-taken"})"), TaskEndReason::kPortTaken);
  EXPECT_TRUE(test::failed_with(decode_placement(R"({"version":2})"), "version 2"));
  EXPECT_EQ(decode_end_reason(stored), std::nullopt);
}

TEST(TaskData, CarriesTheDefaultsThatSizedTheTask) {
  for (const Defaults& defaults : {Defaults(), Defaults().without_task_limits(),
                                   Defaults{.limits = {.memory = mebibytes(512)}}}) {
    const Placement placement{.node_name = "n", .defaults = defaults};
    EXPECT_EQ(decode_placement(encode_placement(placement)), placement);
  }
}

TEST(Extensions, TheirIdsSayWhoseAndHowLargeTheyAre) {
  const Extension of_pod{kube::Uid("a-b"), "7f", {Millicpu(250), mebibytes(128)}};
  EXPECT_EQ(task_id_of(of_pod).str(), "extension.a-b.7f.250m.128Mi");
  EXPECT_EQ(extension_of_task(task_id_of(of_pod)), of_pod);
  const Extension of_minion{{}, "7f", {{}, mebibytes(1)}};
  EXPECT_EQ(extension_of_task(task_id_of(of_minion)), of_minion);
  for (const char* other : {"pod.a.b", "minion.a", "extension.a.b.1m", "extension.a.b.-1m.1Mi",
                            "extension.a.b.1m.9999999999999Mi", "extensions.a.b.1m.1Mi"}) {
    EXPECT_EQ(extension_of_task(mesos::TaskId(other)), std::nullopt) << other;
  }
}

TEST(UsageReports, AreToldFromOtherMessages) {
  const CpuAndMemory size{Millicpu(250), mebibytes(68)};
  const UsageReport report{{{kube::Uid("u"), size, Bytes(5), size + size}},
                           {{{kube::Uid("u"), "7f", size}, true, {{kube::Uid("u"), "6e", size}}}}};
  EXPECT_EQ(decode_usage_report(encode_usage_report(report)), report);
  EXPECT_EQ(decode_usage_report(R"({"version":1,"type":"application"})"), std::nullopt);
  EXPECT_EQ(decode_usage_report("usage"), std::nullopt);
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
