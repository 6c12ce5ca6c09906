#include "harness.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

// Each agent has 7.75 CPUs for pods.
class Preemption : public testing::Test {
 protected:
  static Json ranked(const std::string& name, int priority, const std::string& cpu,
                     const std::string& spec = "'hostname': 'a'") {
    return pod_json(name, fmt::format("'priority': {}, {}, {}", priority, requests(cpu), spec),
                    "'labels': {'app': '" + name.substr(0, name.find('-')) + "'}");
  }
  static std::string on(const std::string& node) {
    return "'nodeSelector': {'kubernetes.io/hostname': '" + node + "'}";
  }

  Launch run(const std::string& name, int priority, const std::string& cpu,
             const std::string& node = "a") {
    return harness_.settle(ranked(name, priority, cpu, on(node)));
  }

  std::vector<std::string> victims_of(const Json& pod) {
    harness_.place(pod);
    return harness_.evictions();
  }

  std::vector<std::string> nominations() {
    std::vector<std::string> nodes;
    for (const auto& each : harness_.take<action::Nominate>()) nodes.push_back(each.node);
    return nodes;
  }

  CoreHarness harness_{{agent("a"), agent("b")}};
};

TEST_F(Preemption, EvictsTheFewestAndLowestAndThePodTakesTheirPlace) {
  const Launch low = run("low", 1, "3");
  run("middle", 2, "3");
  run("tiny", 0, "1");
  run("other", 3, "7", "b");
  EXPECT_THAT(victims_of(ranked("high", 9, "3")), ElementsAre("low"));
  EXPECT_THAT(nominations(), ElementsAre("a"));
  harness_.answer_eviction("low");
  EXPECT_THAT(harness_.evictions(1h), IsEmpty());

  harness_.end(low);
  EXPECT_THAT(harness_.evictions(0s), IsEmpty());
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  EXPECT_THAT(nominations(), IsEmpty());
  harness_.offer();
  EXPECT_EQ(harness_.take_launches().at(0).placement.node_name, "a");
}

TEST_F(Preemption, RecordsItsEventEvenIfTheVictimIsGoneBeforeTheAnswerComes) {
  const Launch low = run("low", 1, "7");
  run("other", 3, "7", "b");
  EXPECT_THAT(victims_of(ranked("high", 2, "3")), ElementsAre("low"));
  harness_.end(low);
  harness_.forget_actions();
  harness_.answer_eviction("low");
  const auto events = harness_.take<action::RecordEvent>();
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events[0].subject.name, "low");
  EXPECT_EQ(events[0].reason, "Preempted");
}

TEST_F(Preemption, DoesNothingWhereItWouldNotHelpOrIsNotAllowed) {
  run("low", 1, "4");
  run("peer", 5, "3");
  harness_.held_by_others[mesos::AgentId("b")].add(resource_group(7, 0));
  for (const Json& pod : {ranked("equal", 1, "2"), ranked("too-large", 5, "6"),
                          ranked("polite", 9, "2", "'preemptionPolicy': 'Never'"),
                          ranked("elsewhere", 9, "2", on("b"))}) {
    EXPECT_THAT(victims_of(pod), IsEmpty()) << pod["metadata"]["name"].text();
  }
  EXPECT_THAT(nominations(), IsEmpty());
}

TEST_F(Preemption, DoesNothingWhileAnAgentHasRoomThatMesosHasNotOffered) {
  run("low", 1, "7");
  harness_.put_pod(ranked("high", 9, "3"));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  EXPECT_THAT(harness_.evictions(29s), IsEmpty());
  harness_.held_by_others[mesos::AgentId("b")].add(resource_group(7, 0));
  EXPECT_THAT(harness_.evictions(), ElementsAre("low"));
}

TEST_F(Preemption, FreesQuotaWhenRoomIsLongNotOffered) {
  run("low", 1, "3");
  harness_.put_pod(ranked("high", 9, "3"));
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  EXPECT_THAT(harness_.evictions(30s), ElementsAre("low"));
}

TEST_F(Preemption, SpendsABudgetOnThePodThatIsInTheWay) {
  run("db-small", 1, "100m");
  run("db-large", 2, "7");
  harness_.put_budget("db", "db", 1);
  EXPECT_THAT(victims_of(ranked("high", 9, "6", on("a"))), ElementsAre("db-large"));
}

TEST_F(Preemption, LetsNoSuccessorOfAVictimBackIn) {
  run("noisy-1", 1, "4");
  const std::string anti_affinity =
      ", 'affinity': {'podAntiAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': "
      "[{'labelSelector': {'matchLabels': {'app': 'noisy'}}, 'topologyKey': "
      "'kubernetes.io/hostname'}]}}";
  EXPECT_THAT(victims_of(ranked("quiet", 9, "3", on("a") + anti_affinity)), ElementsAre("noisy-1"));
  for (const Json& successor :
       {ranked("noisy-2", 1, "100m", on("a")), ranked("pinned", 1, "3", "'nodeName': 'a'")}) {
    EXPECT_TRUE(contains(harness_.place(successor), "kept for another pod"));
  }
}

TEST_F(Preemption, CountsOnNoMoreThanOneOfferCanHold) {
  mesos::Agent split = agent("a");
  split.resources = {};
  for (const char* role : {"red", "blue"}) split.resources.add(resource_group(4, 1024, role));
  Settings settings = test_settings();
  settings.framework_roles = settings.default_pod_roles = {"red", "blue"};
  CoreHarness harness({split}, settings);
  for (const char* role : {"red", "blue"}) {
    const Json pod =
        pod_json(role, requests("3"),
                 fmt::format("'annotations': {{'k8s.mesosphere.io/roles': '{}'}}", role));
    harness.put_pod(pod);
    harness.pass(1s);
    harness.offer(role);
    harness.bind(harness.take_launches().at(0), pod);
  }
  harness.put_pod(ranked("high", 9, "6"));
  EXPECT_THAT(harness.evictions(), IsEmpty());
}

TEST_F(Preemption, PodsThatNoEvictionHelpsDoNotKeepTheNextFromItsTurn) {
  std::vector<mesos::Agent> agents;
  for (int number = 0; number < 100; ++number) agents.push_back(agent(fmt::format("n{}", number)));
  CoreHarness harness(agents);
  for (int number = 0; number < 100; ++number)
    harness.put_pod(ranked(fmt::format("low-{}", number), 1, "7"));
  harness.pass(1s);
  harness.offer();
  for (const Launch& each : harness.take_launches())
    harness.bind(each, ranked(each.placement.pod_name, 1, "7"));
  for (int number = 0; number < 6; ++number)
    harness.put_pod(ranked(fmt::format("huge-{}", number), 9, "9"));
  harness.put_pod(ranked("modest", 5, "7"));
  EXPECT_THAT(harness.evictions(), IsEmpty());
  EXPECT_THAT(harness.evictions(), SizeIs(1));
}

TEST_F(Preemption, CanBeTurnedOff) {
  run("low", 1, "7");
  Settings settings = test_settings();
  settings.preemption = false;
  harness_.restart(settings);
  EXPECT_THAT(victims_of(ranked("high", 9, "3", on("a"))), IsEmpty());
}

TEST_F(Preemption, NeverBreaksABudget) {
  run("db-1", 1, "3");
  run("db-2", 1, "3");
  run("web", 2, "7", "b");
  harness_.put_budget("db", "db", 1);
  harness_.put_budget("web", "web", 0);
  EXPECT_THAT(victims_of(ranked("high", 9, "7")), IsEmpty());
  harness_.put_budget("web", "web", 1);
  EXPECT_THAT(harness_.evictions(), ElementsAre("web"));
}

TEST_F(Preemption, SaysWhichVictimsHaveABudgetToBeCountedAgainst) {
  run("db", 1, "3");
  run("web", 1, "3");
  harness_.put_budget("db", "db", 1);
  harness_.place(ranked("high", 9, "7", on("a")));
  harness_.pass(6s);
  harness_.poll_master();
  std::map<std::string, bool> has_budget;
  for (const action::Evict& each : harness_.take<action::Evict>()) {
    has_budget[each.pod->meta.name] = each.preemption.value().has_budget;
  }
  EXPECT_EQ(has_budget, (std::map<std::string, bool>{{"db", true}, {"web", false}}));
}

TEST_F(Preemption, TurnsToAnotherVictimWhenTheApiServerRefuses) {
  run("low", 1, "7");
  run("middle", 2, "7", "b");
  EXPECT_THAT(victims_of(ranked("high", 9, "3")), ElementsAre("low"));
  harness_.pass(20s);
  harness_.answer_eviction("low", fail("a webhook says no"));
  EXPECT_THAT(harness_.evictions(), ElementsAre("middle"));
  EXPECT_TRUE(contains(harness_.last_warning("low"), "a webhook says no"));
  EXPECT_THAT(nominations(), ElementsAre("a", "b"));
}

TEST_F(Preemption, FreesAPortOrEndsAnAntiAffinity) {
  const std::string port = container("'ports': [{'containerPort': 80, 'hostPort': 31005}]");
  harness_.settle(ranked("listener", 1, "1", port + "," + on("a")));
  run("noisy", 1, "1");
  run("bystander", 0, "1");
  EXPECT_THAT(victims_of(ranked("high", 9, "1", port + "," + on("a"))), ElementsAre("listener"));
  EXPECT_THAT(victims_of(ranked(
                  "quiet", 8, "1",
                  on("a") + ", 'affinity': {'podAntiAffinity': "
                            "{'requiredDuringSchedulingIgnoredDuringExecution': "
                            "[{'labelSelector': {'matchLabels': {'app': 'noisy'}}, 'topologyKey': "
                            "'kubernetes.io/hostname'}]}}")),
              ElementsAre("noisy"));
}

TEST_F(Preemption, KeepsTheFreedRoomFromLowerPodsUntilItGivesUp) {
  const Launch first = run("first", 1, "3");
  run("second", 1, "3");
  EXPECT_THAT(victims_of(ranked("high", 9, "7", on("a"))), UnorderedElementsAre("first", "second"));
  harness_.end(first);
  EXPECT_TRUE(contains(harness_.place(ranked("again", 1, "3", on("a"))), "kept for another pod"));
  harness_.forget_actions();
  harness_.delete_pod("high");
  harness_.pass(1s);
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(1));
  harness_.offer();
  EXPECT_THAT(harness_.take_launches(), SizeIs(1));
}

TEST_F(Preemption, TwoPodsDoNotCountOnOneVictim) {
  run("low-1", 1, "3500m");
  run("low-2", 1, "3500m");
  for (const char* name : {"high-1", "high-2"}) harness_.place(ranked(name, 9, "3500m", on("a")));
  EXPECT_THAT(harness_.evictions(), UnorderedElementsAre("low-1", "low-2"));
}

TEST_F(Preemption, TakesBackANominationWhoseRoomAnotherFrameworkHasTaken) {
  const Launch low = run("low", 1, "7");
  EXPECT_THAT(victims_of(ranked("high", 9, "3", on("a"))), ElementsAre("low"));
  harness_.put_pod(
      ranked("high", 9, "3", on("a")).set("status", json("{'nominatedNodeName': 'a'}")));
  harness_.end(low);
  harness_.held_by_others[mesos::AgentId("a")].add(resource_group(7, 0));
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  EXPECT_THAT(nominations(), ElementsAre("a", ""));
}

}  // namespace
}  // namespace minion::scheduler
