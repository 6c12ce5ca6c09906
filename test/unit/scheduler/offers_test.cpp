#include "harness.h"

namespace minion::scheduler {
namespace {

namespace call = mesos::call;
using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Offers, TwentyPodsGoOutInOneAcceptThatPaysForTheExecutorOnce) {
  CoreHarness harness;
  for (int i = 0; i < 20; ++i) harness.put_pod(pod_json(fmt::format("p{}", i), requests("100m")));
  harness.pass(1s);
  harness.offer();

  const auto accepts = harness.take<call::Accept>();
  ASSERT_THAT(accepts, SizeIs(1));
  ASSERT_THAT(accepts[0].tasks, SizeIs(21));
  EXPECT_EQ(accepts[0].executor.resources.total(), (mesos::Amounts{Millicpu(240), mebibytes(63)}));
  EXPECT_EQ(accepts[0].tasks[1].resources.total(), (mesos::Amounts{Millicpu(100), mebibytes(68)}));
  EXPECT_TRUE(accepts[0].tasks[1].unlimited);
  EXPECT_EQ(accepts[0].tasks[1].name, "p0.default.pod");
}

TEST(Offers, AreSpentToTheLastThousandthAndNoFurther) {
  CoreHarness harness;
  EXPECT_EQ(harness.place(pod_json("large", requests("7740m"))), "a");
  EXPECT_TRUE(
      contains(harness.place(pod_json("over", requests("11m"))),
               "1 Insufficient cpu (the pod needs 11m of CPU in role *, and Mesos offers less)"));
  EXPECT_EQ(harness.place(pod_json("exact", requests("10m"))), "a");
}

TEST(Offers, OfOneAgentAreMerged) {
  CoreHarness harness;
  harness.put_pod(pod_json("web", requests("3")));
  mesos::Offer first{mesos::OfferId("first"), mesos::AgentId("a"), "*"};
  first.resources.add(resource_group(2, 512));
  mesos::Offer second = first;
  second.id = mesos::OfferId("second");
  harness.event(mesos::event::Offers{{first, second}});
  EXPECT_THAT(harness.take<call::Accept>().at(0).offers, SizeIs(2));
}

TEST(Offers, ThatAreRescindedBeforeTheDecisionAreNotUsed) {
  CoreHarness harness;
  harness.put_pod(pod_json("web"));
  mesos::Offer offer{mesos::OfferId("gone"), mesos::AgentId("a"), "*", agent("a").resources};
  harness.core().mesos_event(mesos::event::Offers{{offer}}, harness.now());
  harness.event(mesos::event::Rescind{offer.id});
  EXPECT_THAT(harness.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(harness.take<call::Decline>(), IsEmpty());
}

TEST(Offers, AnAgentWithoutTaskLimitsIsAskedForTheLimits) {
  mesos::Agent old = agent("a");
  old.has_task_limits = false;
  CoreHarness harness({old});
  const Launch launch = harness.run("web", requests("100m", "32Mi"));
  EXPECT_EQ(launch.task.resources.total(), (mesos::Amounts{Millicpu(250), mebibytes(68)}));
  EXPECT_FALSE(launch.task.unlimited);
}

TEST(Offers, AnIdleSchedulerAsksForNoneAndDeclinesAStrayOneForLong) {
  CoreHarness harness;
  harness.pass(1min);
  harness.offer();
  EXPECT_THAT(harness.take<call::Revive>(), IsEmpty());
  const auto declines = harness.take<call::Decline>();
  ASSERT_THAT(declines, SizeIs(1));
  EXPECT_GE(declines[0].refuse_for, 5min);
}

TEST(Offers, APodThatSuitsNoAgentLeavesThemSuppressed) {
  CoreHarness harness;
  harness.put_pod(pod_json("huge", requests("64")));
  harness.pass(10min);
  EXPECT_THAT(harness.take<call::Revive>(), IsEmpty());
}

TEST(Offers, AreSuppressedOnceTheLastPodIsLaunchedAndRevivedForTheNext) {
  CoreHarness harness;
  harness.put_pod(pod_json("first"));
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
  harness.offer();
  EXPECT_THAT(harness.take<call::Suppress>(), SizeIs(1));
  harness.put_pod(pod_json("second"));
  harness.pass(1s);
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, AThousandArrivalsCauseFewRevivesAndTheLastIsNotLost) {
  CoreHarness harness;
  for (int i = 0; i < 1000; ++i) {
    harness.put_pod(pod_json(fmt::format("p{}", i)));
    if (i % 100 == 50) harness.pass(100ms);
  }
  EXPECT_LE(harness.take<call::Revive>().size(), 5U);
  harness.pass(1s);
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, ThatWereDeclinedAreRevivedWhenTheAgentComesToSuitAWaitingPod) {
  CoreHarness harness({agent("a"), agent("b")});
  harness.change_node("b", [](Node& node) { node.cordoned = true; });
  harness.run("filler", requests("7"));
  harness.place(pod_json("web", requests("7")));
  harness.forget_actions();
  harness.pass(1min);
  EXPECT_THAT(harness.take<call::Revive>(), IsEmpty());

  harness.change_node("b", [](Node& node) { node.cordoned = false; });
  harness.pass(1s);
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
  harness.offer();
  EXPECT_EQ(harness.take_launches().at(0).placement.node_name, "b");
}

TEST(Offers, AReviveThatBringsNothingIsRepeated) {
  CoreHarness harness;
  harness.put_pod(pod_json("web"));
  harness.pass(5min);
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(3));
}

TEST(Offers, AreForgottenWithTheSubscriptionAndRevivedInTheNext) {
  CoreHarness harness;
  harness.put_pod(pod_json("web"));
  mesos::Offer offer{mesos::OfferId("old"), mesos::AgentId("a"), "*", agent("a").resources};
  harness.core().mesos_event(mesos::event::Offers{{offer}}, harness.now());
  harness.core().mesos_lost(harness.now());
  harness.forget_actions();
  harness.pass(1s);
  harness.subscribe();
  EXPECT_THAT(harness.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(harness.take<call::Reconcile>(), SizeIs(1));
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
}

TEST(Offers, GoToTheHigherPriority) {
  CoreHarness harness;
  harness.put_pod(pod_json("a-low", requests("5")));
  harness.put_pod(pod_json("z-high", requests("5") + ", 'priority': 100"));
  harness.pass(1s);
  harness.offer();
  const auto launches = harness.take_launches();
  ASSERT_THAT(launches, SizeIs(1));
  EXPECT_EQ(launches[0].placement.pod_name, "z-high");
}

mesos::Agent agent_reserved_for_big() {
  mesos::Agent reserved = agent("a");
  reserved.resources = {};
  reserved.resources.add(resource_group(40, 4096, "big"));
  return reserved;
}

Settings settings_with_role_big() {
  Settings settings = test_settings();
  settings.framework_roles = {"*", "big"};
  return settings;
}

TEST(Roles, ATaskCarriesTheReservationAndAllocationOfItsOffer) {
  CoreHarness harness({agent_reserved_for_big()}, settings_with_role_big());
  harness.put_pod(
      pod_json("web", requests("1"), "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  harness.offer("big");
  const Json resources = mesos::encode_resources(harness.take_launches().at(0).task.resources);
  EXPECT_EQ(resources.items().at(0),
            json("{'name': 'cpus', 'type': 'SCALAR', 'scalar': {'value': 1.0}, "
                 "'allocation_info': {'role': 'big'}, 'reservations': [{'role': 'big'}]}"));
}

TEST(Roles, APodThatMayNotUseAReservationIsToldItsRole) {
  CoreHarness in_role({agent_reserved_for_big()}, settings_with_role_big());
  EXPECT_TRUE(contains(in_role.place(pod_json("web", requests("1"))),
                       "needs 1 of CPU in role *, and the agent has 0 for pods, and 39750m "
                       "reserved for role big"));
  CoreHarness outside({agent_reserved_for_big()});
  EXPECT_TRUE(contains(outside.place(pod_json("web", requests("1"))), "reserved for role big"));
}

TEST(Roles, AreDrainedInThePodsOrder) {
  mesos::Agent mixed = agent("a");
  mixed.resources.add(resource_group(2, 1024, "big"));
  CoreHarness harness({mixed}, settings_with_role_big());
  harness.put_pod(
      pod_json("web", requests("3"), "'annotations': {'k8s.mesosphere.io/roles': ' big,other,*'}"));
  harness.offer("big");
  const mesos::Resources taken = harness.take_launches().at(0).task.resources;
  EXPECT_EQ(taken.available_to({"big"}), (mesos::Amounts{Millicpu(2000), mebibytes(68)}));
  EXPECT_EQ(taken.available_to({"*"}), mesos::Amounts{Millicpu(1000)});
}

TEST(Roles, TheAcceptThatPaysForTheExecutorGoesFirst) {
  mesos::Agent both = agent("a");
  both.resources.add(resource_group(2, 1024, "big"));
  Settings settings = test_settings();
  settings.framework_roles = {"*", "big"};
  CoreHarness harness({both}, settings);
  harness.put_pod(pod_json("first", "", "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  harness.put_pod(pod_json("second"));
  harness.pass(1s);
  mesos::event::Offers batch;
  for (mesos::ResourceGroup part : both.resources.groups()) {
    part.allocated_to = part.reserved_for.empty() ? "*" : "big";
    batch.offers.push_back({mesos::OfferId(part.allocated_to), both.id, part.allocated_to});
    batch.offers.back().resources.add(part);
  }
  harness.event(batch);
  const auto accepts = harness.take<mesos::call::Accept>();
  ASSERT_EQ(accepts.size(), 2U);
  EXPECT_EQ(accepts[0].offers.at(0).str(),
            accepts[0].executor.resources.groups().at(0).allocated_to);
}

TEST(Executors, ARunningOneIsRepeatedExactlyAfterTheConfigurationChanges) {
  CoreHarness harness;
  harness.run("first");
  const mesos::Executor running = harness.executors.begin()->second;
  Settings changed = test_settings();
  changed.executor = {mesos::ExecutorId("minion-2"),
                      std::make_shared<const Json>(),
                      {Millicpu(500), mebibytes(128)}};
  harness.restart(changed);
  harness.put_pod(pod_json("second"));
  harness.offer();

  const mesos::Executor used = harness.take<call::Accept>().at(0).executor;
  EXPECT_EQ(used.info, running.info);
  EXPECT_EQ(used.resources, running.resources);
  EXPECT_EQ(harness.plan("a").labels["k8s.mesosphere.io/outdated"], "true");
}

TEST(Executors, OneThatAnOfferNamesIsLookedUpBeforeAnythingIsLaunchedThere) {
  CoreHarness harness;
  harness.executors[mesos::AgentId("a")] = {mesos::ExecutorId("unheard-of")};
  harness.put_pod(pod_json("web"));
  harness.forget_actions();
  harness.offer();
  EXPECT_THAT(harness.take<call::Accept>(), IsEmpty());
  EXPECT_THAT(harness.take<action::ListExecutors>(), SizeIs(1));

  harness.poll_master();
  harness.pass(1s);
  EXPECT_THAT(harness.take<call::Revive>(), SizeIs(1));
  harness.offer();
  EXPECT_EQ(harness.take<call::Accept>().at(0).executor.id.str(), "unheard-of");
}

TEST(Executors, HoldTheStaticPortsInTheAgentsRangesAndWarnOfAnotherRoles) {
  Settings settings = test_settings();
  settings.executor.static_ports = {{.host_port = 90}, {.host_port = 80}, {.host_port = 31000}};
  mesos::Agent host = agent("a");
  mesos::ResourceGroup theirs = resource_group(0, 0, "other");
  theirs.amounts.ports.add(90);
  host.resources.add(theirs);
  CoreHarness harness({host}, settings);
  const Launch launch = harness.run("web", container("'ports': [{'containerPort': 8080}]"));
  EXPECT_EQ(harness.executors.begin()->second.resources.total().ports.str(), "31000");
  EXPECT_EQ(launch.placement.ports.at(0).host_port, 31001);
  EXPECT_TRUE(contains(harness.last_warning("a"), "hostPort 90 is reserved for another role"));
}

}  // namespace
}  // namespace minion::scheduler
