// The texts here are what minions in the field send and expect. Add to them, and never change them.
#include "common/contract/upgrade.h"

#include "common/contract/extension.h"
#include "common/contract/handover.h"
#include "support/results.h"

namespace minion::contract {
namespace {

constexpr std::string_view kOrderText = R"({"version": 1, "type": "upgrade", "attempt": "7f",
  "revision": {"id": "minion-2", "program": "ab", "staticPods": "cd", "arguments": ["--port=1"]},
  "programUrl": "http://s/minion", "programBytes": 11, "staticPods": "UEsA",
  "size": {"millicpu": 240, "bytes": 1048576}, "ports": [31000],
  "minReadyMilliseconds": 2000, "timeoutMilliseconds": 120000})";

constexpr std::string_view kRevisionText = R"({"version": 1, "type": "revision",
  "revision": {"id": "minion-1", "program": "12", "staticPods": "34"}, "programVersion": "0.2.0",
  "podFlags": {"pod-network": "bridge"},
  "upgrade": {"attempt": "6e", "revision": "minion-2", "stage": "failed", "message": "no"}})";

UpgradeOrder sample_order() {
  return {.attempt = "7f",
          .revision = {"minion-2", "ab", "cd", {"--port=1"}},
          .program_url = "http://s/minion",
          .program_size = Bytes(11),
          .static_pods = std::string("PK\0", 3),
          .needs = {{Millicpu(240), mebibytes(1)}, {31000}},
          .min_ready = 2s,
          .timeout = 2min};
}

RevisionReport sample_revision_report() {
  return {{"minion-1", "12", "34"},
          "0.2.0",
          {{"pod-network", "bridge"}},
          UpgradeStatus{"6e", "minion-2", UpgradeStage::kFailed, "no"}};
}

TEST(UpgradeMessagesTest, EachHasItsFixedForm) {
  const Json order = Json::parse(kOrderText).value();
  EXPECT_EQ(encode_order(sample_order()).dump(), order.dump());
  EXPECT_EQ(decode_order(order).value(), sample_order());

  const Json report = Json::parse(kRevisionText).value();
  EXPECT_EQ(encode_revision_report(sample_revision_report()).dump(), report.dump());
  EXPECT_EQ(decode_revision_report(report), sample_revision_report());

  const Json query = encode_query({"7f"});
  EXPECT_EQ(query.dump(), R"({"version":1,"type":"revisionQuery","calledOff":"7f"})");
  EXPECT_EQ(decode_query(query)->called_off, "7f");
  EXPECT_FALSE(decode_order(report) || decode_revision_report(query) || decode_query(order));
}

TEST(UpgradeMessagesTest, AHandoverHasItsFixedFormAndIsTakenOnce) {
  const Handover handover{sample_revision_report(), sample_order(), sample_order(), "https://api",
                          9};
  const std::string text = fmt::format(
      R"({{"version": 1, "running": {0}, "apiServer": "https://api", "rootLock": 9, "accepted": {1}, "onTrial": {1}}})",
      kRevisionText, kOrderText);
  EXPECT_EQ(encode_handover(handover).dump(), Json::parse(text)->dump());

  setenv(kHandoverVariable, std::to_string(write_handover(handover)->release()).c_str(), 1);
  EXPECT_EQ(take_handover().value(), handover);
  EXPECT_EQ(take_handover().value(), std::nullopt);
}

TEST(UpgradeMessagesTest, AnExtensionTasksIdNamesItsPort) {
  const Extension extension{.token = "7f", .port = 31000};
  EXPECT_EQ(task_id_of(extension).str(), "extension.minion.7f.0m.0Mi.port31000");
  EXPECT_EQ(extension_of_task(task_id_of(extension)), extension);
  for (const char* end : {"port0", "port65536", "port", "31000"}) {
    EXPECT_FALSE(
        extension_of_task(mesos::TaskId(std::string("extension.minion.7f.0m.0Mi.") + end)));
  }
}

}  // namespace
}  // namespace minion::contract
