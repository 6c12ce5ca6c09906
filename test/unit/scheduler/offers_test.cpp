#include "bench.h"

namespace minion::scheduler {
namespace {

namespace call = mesos::call;
using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Offers, TwentyPodsGoOutInOneAcceptThatPaysForTheExecutorOnce) {
  Bench bench;
  for (int i = 0; i < 20; ++i) bench.put_pod(pod_json(fmt::format("p{}", i), requests("100m")));
  bench.pass(1s);
  bench.offer();

  const auto accepts = bench.take<call::Accept>();
  ASSERT_THAT(accepts, SizeIs(1));
  ASSERT_THAT(accepts[0].tasks, SizeIs(20));
  EXPECT_EQ(accepts[0].executor.resources.total(), (mesos::Amounts{Millicpu(250), mebibytes(64)}));
  EXPECT_EQ(accepts[0].tasks[0].resources.total(), (mesos::Amounts{Millicpu(100), mebibytes(68)}));
  EXPECT_EQ(accepts[0].tasks[0].limits->cpu, Millicpu(250));
  EXPECT_EQ(accepts[0].tasks[0].name, "p0.default.pod");
}

TEST(Offers, AreSpentToTheLastThousandthAndNoFurther) {
  Bench bench;
  EXPECT_EQ(bench.place(pod_json("large", requests("7740m"))), "a");
  EXPECT_TRUE(contains(bench.place(pod_json("over", requests("11m"))),
                       "the pod needs 11m of CPU in role *, and Mesos offers less (1 agent)"));
  EXPECT_EQ(bench.place(pod_json("exact", requests("10m"))), "a");
}

TEST(Offers, OfOneAgentAreMerged) {
  Bench bench;
  bench.put_pod(pod_json("web", requests("3")));
  mesos::Offer first{mesos::OfferId("first"), mesos::AgentId("a"), "*"};
  first.resources.add(lot(2, 512));
  mesos::Offer second = first;
  second.id = mesos::OfferId("second");
  bench.event(mesos::event::Offers{{first, second}});
  EXPECT_THAT(bench.take<call::Accept>().at(0).offers, SizeIs(2));
}

TEST(Offers, ThatAreRescindedBeforeTheDecisionAreNotUsed) {
  Bench bench;
  bench.put_pod(pod_json("web"));
  mesos::Offer offer{mesos::OfferId("gone"), mesos::AgentId("a"), "*", agent("a").resources};
  bench.core().mesos_event(mesos::event::Offers{{offer}}, bench.now());
  bench.event(mesos::event::Rescind{offer.id});
  EXPECT_THAT(bench.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(bench.take<call::Decline>(), IsEmpty());
}

TEST(Offers, AnAgentWithoutTaskLimitsIsAskedForTheLimits) {
  mesos::Agent old = agent("a");
  old.has_task_limits = false;
  Bench bench({old});
  const Launch launch = bench.run("web", requests("100m", "32Mi"));
  EXPECT_EQ(launch.task.resources.total(), (mesos::Amounts{Millicpu(250), mebibytes(68)}));
  EXPECT_FALSE(launch.task.limits);
}

TEST(Offers, AnIdleSchedulerAsksForNoneAndDeclinesAStrayOneForLong) {
  Bench bench;
  bench.pass(1min);
  bench.offer();
  EXPECT_THAT(bench.take<call::Revive>(), IsEmpty());
  const auto declines = bench.take<call::Decline>();
  ASSERT_THAT(declines, SizeIs(1));
  EXPECT_GE(declines[0].refuse_for, 5min);
}

TEST(Offers, APodThatSuitsNoAgentLeavesThemSuppressed) {
  Bench bench;
  bench.put_pod(pod_json("huge", requests("64")));
  bench.pass(10min);
  EXPECT_THAT(bench.take<call::Revive>(), IsEmpty());
}

TEST(Offers, AreSuppressedOnceTheLastPodIsLaunchedAndRevivedForTheNext) {
  Bench bench;
  bench.put_pod(pod_json("first"));
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
  bench.offer();
  EXPECT_THAT(bench.take<call::Suppress>(), SizeIs(1));
  bench.put_pod(pod_json("second"));
  bench.pass(1s);
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, AThousandArrivalsCauseFewRevivesAndTheLastIsNotLost) {
  Bench bench;
  for (int i = 0; i < 1000; ++i) {
    bench.put_pod(pod_json(fmt::format("p{}", i)));
    if (i % 100 == 50) bench.pass(100ms);
  }
  EXPECT_LE(bench.take<call::Revive>().size(), 5U);
  bench.pass(1s);
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, ThatWereDeclinedAreRevivedWhenTheAgentComesToSuitAWaitingPod) {
  Bench bench({agent("a"), agent("b")});
  bench.change_node("b", [](Node& node) { node.cordoned = true; });
  bench.run("filler", requests("7"));
  bench.place(pod_json("web", requests("7")));
  bench.forget_actions();
  bench.pass(1min);
  EXPECT_THAT(bench.take<call::Revive>(), IsEmpty());

  bench.change_node("b", [](Node& node) { node.cordoned = false; });
  bench.pass(1s);
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
  bench.offer();
  EXPECT_EQ(bench.take_launches().at(0).placement.node_name, "b");
}

TEST(Offers, AReviveThatBringsNothingIsRepeated) {
  Bench bench;
  bench.put_pod(pod_json("web"));
  bench.pass(5min);
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(3));
}

TEST(Offers, AreForgottenWithTheSubscriptionAndRevivedInTheNext) {
  Bench bench;
  bench.put_pod(pod_json("web"));
  mesos::Offer offer{mesos::OfferId("old"), mesos::AgentId("a"), "*", agent("a").resources};
  bench.core().mesos_event(mesos::event::Offers{{offer}}, bench.now());
  bench.core().mesos_lost(bench.now());
  bench.forget_actions();
  bench.pass(1s);
  bench.subscribe();
  EXPECT_THAT(bench.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(bench.take<call::Reconcile>(), SizeIs(1));
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, GoToTheHigherPriority) {
  Bench bench;
  bench.put_pod(pod_json("a-low", requests("5")));
  bench.put_pod(pod_json("z-high", requests("5") + ", 'priority': 100"));
  bench.pass(1s);
  bench.offer();
  const auto launches = bench.take_launches();
  ASSERT_THAT(launches, SizeIs(1));
  EXPECT_EQ(launches[0].placement.pod_name, "z-high");
}

mesos::Agent agent_reserved_for_big() {
  mesos::Agent reserved = agent("a");
  reserved.resources = {};
  reserved.resources.add(lot(40, 4096, "big"));
  return reserved;
}

Settings settings_with_role_big() {
  Settings settings = test_settings();
  settings.framework_roles = {"*", "big"};
  return settings;
}

TEST(Roles, ATaskCarriesTheReservationAndAllocationOfItsOffer) {
  Bench bench({agent_reserved_for_big()}, settings_with_role_big());
  bench.put_pod(
      pod_json("web", requests("1"), "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  bench.offer("big");
  const Json resources = mesos::encode_resources(bench.take_launches().at(0).task.resources);
  EXPECT_EQ(resources.items().at(0),
            json("{'name': 'cpus', 'type': 'SCALAR', 'scalar': {'value': 1.0}, "
                 "'allocation_info': {'role': 'big'}, 'reservations': [{'role': 'big'}]}"));
}

TEST(Roles, APodThatMayNotUseAReservationIsToldItsRole) {
  Bench in_role({agent_reserved_for_big()}, settings_with_role_big());
  EXPECT_TRUE(contains(in_role.place(pod_json("web", requests("1"))),
                       "needs 1 of CPU in role *, and the agent has 0 for pods, and 39750m "
                       "reserved for role big"));
  Bench outside({agent_reserved_for_big()});
  EXPECT_TRUE(contains(outside.place(pod_json("web", requests("1"))), "reserved for role big"));
}

TEST(Roles, AreDrainedInThePodsOrder) {
  mesos::Agent mixed = agent("a");
  mixed.resources.add(lot(2, 1024, "big"));
  Bench bench({mixed}, settings_with_role_big());
  bench.put_pod(
      pod_json("web", requests("3"), "'annotations': {'k8s.mesosphere.io/roles': ' big,other,*'}"));
  bench.offer("big");
  const mesos::Resources taken = bench.take_launches().at(0).task.resources;
  EXPECT_EQ(taken.available_to({"big"}), (mesos::Amounts{Millicpu(2000), mebibytes(68)}));
  EXPECT_EQ(taken.available_to({"*"}), mesos::Amounts{Millicpu(1000)});
}

TEST(Roles, TheAcceptThatPaysForTheExecutorGoesFirst) {
  mesos::Agent both = agent("a");
  both.resources.add(lot(2, 1024, "big"));
  Settings settings = test_settings();
  settings.framework_roles = {"*", "big"};
  Bench bench({both}, settings);
  bench.put_pod(pod_json("first", "", "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  bench.put_pod(pod_json("second"));
  bench.pass(1s);
  mesos::event::Offers batch;
  for (mesos::Lot part : both.resources.lots()) {
    part.allocated_to = part.reserved_for.empty() ? "*" : "big";
    batch.offers.push_back({mesos::OfferId(part.allocated_to), both.id, part.allocated_to});
    batch.offers.back().resources.add(part);
  }
  bench.event(batch);
  const auto accepts = bench.take<mesos::call::Accept>();
  ASSERT_EQ(accepts.size(), 2U);
  EXPECT_EQ(accepts[0].offers.at(0).str(), accepts[0].executor.resources.lots().at(0).allocated_to);
}

TEST(Executors, ARunningOneIsRepeatedExactlyAfterTheConfigurationChanges) {
  Bench bench;
  bench.run("first");
  const mesos::Executor running = bench.executors.begin()->second;
  Settings changed = test_settings();
  changed.executor = {mesos::ExecutorId("minion-2"),
                      std::make_shared<const Json>(),
                      {Millicpu(500), mebibytes(128)}};
  bench.restart(changed);
  bench.put_pod(pod_json("second"));
  bench.offer();

  const mesos::Executor used = bench.take<call::Accept>().at(0).executor;
  EXPECT_EQ(used.info, running.info);
  EXPECT_EQ(used.resources, running.resources);
  EXPECT_EQ(bench.plan("a").labels["k8s.mesosphere.io/outdated"], "true");
}

TEST(Executors, OneThatAnOfferNamesIsLookedUpBeforeAnythingIsLaunchedThere) {
  Bench bench;
  bench.executors[mesos::AgentId("a")] = {mesos::ExecutorId("unheard-of")};
  bench.put_pod(pod_json("web"));
  bench.forget_actions();
  bench.offer();
  EXPECT_THAT(bench.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(bench.take<action::ListExecutors>(), SizeIs(1));

  bench.survey();
  bench.pass(1s);
  EXPECT_THAT(bench.take<call::Revive>(), SizeIs(1));
  bench.offer();
  EXPECT_EQ(bench.take<call::Accept>().at(0).executor.id.str(), "unheard-of");
}

TEST(Executors, HoldTheStaticPortsInTheAgentsRangesAndWarnOfTheOthers) {
  Settings settings = test_settings();
  settings.executor.static_ports = {80, 31000};
  Bench bench({agent("a")}, settings);
  const Launch launch = bench.run("web", container("'ports': [{'containerPort': 8080}]"));
  EXPECT_EQ(bench.executors.begin()->second.resources.total().ports.str(), "31000");
  EXPECT_EQ(launch.placement.ports.at(0).host_port, 31001);
  EXPECT_TRUE(contains(bench.last_warning("a"), "hostPort 80 is outside the agent's ports"));
}

}  // namespace
}  // namespace minion::scheduler
