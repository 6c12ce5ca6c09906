#include "harness.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using contract::UpgradeStage;
using testing::HasSubstr;

Settings settings_of_release(int number, std::vector<std::string> arguments = {},
                             const std::string& user = "root") {
  Settings settings = test_settings();
  ExecutorTemplate& executor = settings.executor;
  executor.id = mesos::ExecutorId(fmt::format("minion-{}", number));
  executor.revision = {executor.id.str(), "program", "pods", std::move(arguments)};
  executor.info = std::make_shared<const Json>(json(fmt::format(
      "{{'command': {{'user': '{}', 'environment': {{'variables': [{{'name': '{}'}}]}}}}}}", user,
      contract::kRevisionVariable)));
  return settings;
}

std::string plan_between(std::vector<std::string> before, std::vector<std::string> after,
                         const std::string& user = "root") {
  const ExecutorTemplate old = settings_of_release(1, std::move(before)).executor;
  const StringMap values = {
      {"pod-network", "bridge"}, {"allow-privileged", "false"}, {"seccomp-default", "true"}};
  const UpgradePlan plan = plan_upgrade(settings_of_release(2, std::move(after), user).executor,
                                        {old.id, old.info}, {old.revision, "1", values});
  return fmt::format("{}: {}", to_string(plan.method), plan.reason);
}

TEST(UpgradePlanTest, OnlyWhatPodsCannotFollowEvictsThem) {
  const std::string in_place = "in place: running pods can follow what changes: ";
  EXPECT_EQ(plan_between({}, {}), in_place + "the minion's size");
  EXPECT_EQ(plan_between({"--port=1", "--a=b"}, {"--a", "b", "--log-level", "debug"}),
            in_place + "--log-level, --port");
  EXPECT_EQ(plan_between({}, {"--pod-network", "bridge", "--seccomp-default"}),
            in_place + "--pod-network, --seccomp-default");
  EXPECT_EQ(plan_between({}, {"--allow-privileged"}), in_place + "--allow-privileged");
  EXPECT_EQ(plan_between({"--allow-privileged=false"}, {}), in_place + "--allow-privileged");

  EXPECT_THAT(plan_between({}, {"--pod-network=bridge", "--pod-network", "routed"}),
              HasSubstr(R"(by eviction: --pod-network changes from "bridge" to "routed")"));
  EXPECT_THAT(plan_between({"--seccomp-default"}, {}),
              HasSubstr("by eviction: --seccomp-default is no longer given"));
  EXPECT_THAT(plan_between({}, {"--host-dir=/a"}),
              HasSubstr("by eviction: the running minion has no --host-dir"));
  EXPECT_EQ(plan_between({}, {}, "nobody"), "by eviction: --mesos-user changes");
}

// The first release has started the minion of agent "a", and the second is the scheduler's.
class UpgradeTest : public testing::Test {
 protected:
  UpgradeTest() {
    restart_as(settings_of_release(2));
    report(1);
  }

  void restart_as(Settings settings) {
    harness_.restart(std::move(settings));
    harness_.update(web_, {.state = mesos::TaskState::kRunning});
    harness_.forget_actions();
  }

  void report(int release, std::optional<contract::UpgradeStatus> status = {}) {
    const contract::RevisionReport running{settings_of_release(release).executor.revision,
                                           "0.2.0",
                                           {{"pod-network", "bridge"}},
                                           std::move(status)};
    harness_.event(mesos::event::Message{agent_, harness_.executors.at(agent_).id,
                                         encode_revision_report(running).dump()});
  }

  void annotate(std::string_view key, std::string_view value) {
    harness_.change_node("a", [&](Node& node) { node.meta.annotations[std::string(key)] = value; });
  }

  void wait(Duration time) {
    for (; time > 0s; time -= 2s) {
      harness_.pass(2s);
      harness_.poll_master();
    }
  }

  // These two take all messages so far.
  std::vector<contract::UpgradeOrder> orders() {
    std::vector<contract::UpgradeOrder> all;
    for (const auto& message : harness_.take<mesos::call::Message>()) {
      if (auto order = contract::decode_order(*Json::parse(message.data))) all.push_back(*order);
    }
    return all;
  }
  std::string called_off() {
    const auto messages = harness_.take<mesos::call::Message>();
    return contract::decode_query(*Json::parse(messages.at(0).data)).value().called_off;
  }

  std::string planned(std::string_view key) {
    return harness_.plan("a").annotations[std::string(key)];
  }
  std::string ask() {
    annotate(kRetireAnnotation, kRetireIfOutdated);
    return orders().at(0).attempt;
  }

  const mesos::AgentId agent_{"a"};
  CoreHarness harness_{{agent("a")}, settings_of_release(1)};
  const Launch web_ = harness_.settle(pod_json("web"));
};

TEST_F(UpgradeTest, NothingIsOrderedUntilAnOperatorAsks) {
  wait(1min);
  EXPECT_TRUE(orders().empty());
  EXPECT_EQ(planned(kRevisionAnnotation), "minion-1");
  EXPECT_EQ(decode_node_upgrade(planned(kUpgradeAnnotation))->plan.method, UpgradeMethod::kInPlace);
}

TEST_F(UpgradeTest, AnUpgradeInPlaceEvictsNothingAndCordonsNothing) {
  annotate(kRetireAnnotation, kRetireByForce);
  const contract::UpgradeOrder order = orders().at(0);
  EXPECT_EQ(order.revision.id, "minion-2");
  report(1, {{order.attempt, "minion-2", UpgradeStage::kOnTrial}});
  wait(30s);
  EXPECT_TRUE(orders().empty() && harness_.take<action::Evict>().empty() &&
              harness_.take<mesos::call::Shutdown>().empty());
  EXPECT_EQ(harness_.plan("a").cordon, std::nullopt);
  EXPECT_EQ(decode_node_upgrade(planned(kUpgradeAnnotation))->progress, "on trial");
  EXPECT_THAT(harness_.place(pod_json("next")), HasSubstr("is being upgraded"));

  report(2);
  EXPECT_EQ(planned(kRevisionAnnotation), "minion-2");
  EXPECT_EQ(planned(kRetireAnnotation) + planned(kUpgradeAnnotation), "");
  EXPECT_FALSE(harness_.plan("a").labels.contains(kOutdatedLabel));
}

TEST_F(UpgradeTest, AnOrderIsRepeatedUntilTheMinionHasIt) {
  const std::string attempt = ask();
  wait(6s);
  EXPECT_EQ(orders().at(0).attempt, attempt);
  report(1, {{attempt, "minion-2", UpgradeStage::kDownloading}});
  EXPECT_EQ(called_off(), "");
  wait(20s);
  EXPECT_TRUE(orders().empty());
}

TEST_F(UpgradeTest, AFailureEndsTheRequestAndAnotherRequestTriesAgain) {
  const std::string attempt = ask();
  report(1, {{attempt, "minion-2", UpgradeStage::kFailed, "out of luck"}});
  EXPECT_EQ(planned(kRetireAnnotation), "");
  EXPECT_EQ(decode_node_upgrade(planned(kUpgradeAnnotation))->failure, "out of luck");
  EXPECT_THAT(harness_.last_warning("a"), HasSubstr("out of luck"));
  wait(1min);
  EXPECT_TRUE(orders().empty());

  harness_.change_node(
      "a", [](Node& node) { node.meta.annotations.erase(std::string(kRetireAnnotation)); });
  EXPECT_NE(ask(), attempt);
  EXPECT_EQ(decode_node_upgrade(planned(kUpgradeAnnotation))->failure, "");
}

TEST_F(UpgradeTest, ARequestThatIsTakenBackCallsTheAttemptOff) {
  const std::string attempt = ask();
  harness_.change_node(
      "a", [](Node& node) { node.meta.annotations.erase(std::string(kRetireAnnotation)); });
  for (const UpgradeStage stage : {UpgradeStage::kDownloading, UpgradeStage::kOnTrial}) {
    harness_.pass(1s);
    report(1, {{attempt, "minion-2", stage}});
    EXPECT_EQ(called_off(), attempt);
  }
}

TEST_F(UpgradeTest, ANewSchedulerBelievesTheMinionAndNotTheNode) {
  annotate(kRetireAnnotation, kRetireByForce);
  annotate(contract::kExecutorIdAnnotation, "minion-1");
  annotate(kRevisionAnnotation, "minion-2");
  restart_as(settings_of_release(2, {"--pod-network=routed"}));
  wait(30s);
  EXPECT_EQ(called_off(), "");
  EXPECT_EQ(planned(kRetireAnnotation), kRetireByForce);
  EXPECT_TRUE(harness_.take<action::Evict>().empty());

  report(1);
  EXPECT_THAT(harness_.evictions(), testing::ElementsAre("web"));
  EXPECT_EQ(harness_.plan("a").cordon, true);
  EXPECT_TRUE(orders().empty());
}

TEST_F(UpgradeTest, AMinionIsOutdatedEvenIfItsExecutorHasTheCurrentId) {
  restart_as(settings_of_release(1));
  report(2);
  annotate(kRetireAnnotation, kRetireIfOutdated);
  EXPECT_EQ(orders().at(0).revision.id, "minion-1");
}

TEST_F(UpgradeTest, AnOperatorCanAskForEviction) {
  annotate(kRetireAnnotation, kRetireByForcedEviction);
  EXPECT_THAT(harness_.evictions(), testing::ElementsAre("web"));
  EXPECT_TRUE(orders().empty());
}

TEST_F(UpgradeTest, ARequestLastsWhileItIsRenewed) {
  annotate(kRetireAnnotation, kRetireByEviction);
  for (const char* renewal : {"minion-2 1", "minion-2 2", "minion-2 3"}) {
    annotate(kRetireRenewedAnnotation, renewal);
    wait(50s);
    EXPECT_EQ(harness_.plan("a").cordon, true);
  }
  wait(12s);
  EXPECT_EQ(
      planned(kRetireAnnotation) + planned(kRetireRenewedAnnotation) + planned(kCordonAnnotation),
      "");
}

TEST_F(UpgradeTest, ALapsedRequestThatIsRenewedInTimeStands) {
  annotate(kRetireAnnotation, kRetireByEviction);
  annotate(kRetireRenewedAnnotation, "minion-2 1");
  harness_.pass(62s);
  annotate("another", "change");
  EXPECT_EQ(planned(kRetireAnnotation), "");
  annotate(kRetireRenewedAnnotation, "minion-2 2");
  EXPECT_EQ(planned(kRetireAnnotation), kRetireByEviction);
}

TEST_F(UpgradeTest, ARollToOneRevisionEvictsNothingForAnother) {
  annotate(kRetireRenewedAnnotation, "minion-2 1");
  annotate(kRetireAnnotation, kRetireByForce);
  restart_as(settings_of_release(3, {"--pod-network=routed"}));
  report(1);
  EXPECT_TRUE(harness_.evictions().empty());
  EXPECT_EQ(planned(kRetireAnnotation) + planned(kCordonAnnotation), "");
}

TEST_F(UpgradeTest, AMinionThatNeverAnswersEndsTheRequestWithItsCause) {
  restart_as(settings_of_release(2));
  annotate(kRetireAnnotation, kRetireByForce);
  wait(58s);
  EXPECT_EQ(planned(kRetireAnnotation), kRetireByForce);
  wait(2s);
  EXPECT_EQ(planned(kRetireAnnotation), "");
  EXPECT_THAT(decode_node_upgrade(planned(kUpgradeAnnotation))->failure, HasSubstr("--evict"));
  EXPECT_TRUE(harness_.take<action::Evict>().empty());
}

TEST_F(UpgradeTest, GoingBackEndsATrialThatIsUnderWay) {
  annotate(kUpgradeAnnotation, "of the last scheduler");
  restart_as(settings_of_release(1));
  EXPECT_EQ(planned(kUpgradeAnnotation), "of the last scheduler");
  annotate(kRetireAnnotation, kRetireIfOutdated);
  harness_.pass(1s);
  harness_.forget_actions();
  report(1, {{"earlier", "minion-2", UpgradeStage::kOnTrial}});
  EXPECT_EQ(called_off(), "earlier");
  // It may be accepted before it hears that.
  EXPECT_EQ(planned(kRetireAnnotation), kRetireIfOutdated);
  report(2);
  EXPECT_EQ(orders().at(0).revision.id, "minion-1");
}

TEST_F(UpgradeTest, AnExecutorThatALaunchStartsAgainIsBroughtUpToDateUnasked) {
  report(2);
  ASSERT_EQ(harness_.place(pod_json("racing")), "a");
  harness_.core().mesos_event(mesos::event::Failure{agent_, mesos::ExecutorId("minion-1")},
                              harness_.now());
  wait(2s);
  report(1);
  EXPECT_EQ(orders().at(0).revision.id, "minion-2");
}

}  // namespace
}  // namespace minion::scheduler
