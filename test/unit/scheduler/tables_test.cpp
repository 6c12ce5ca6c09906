// The core's tables without its decisions. Each mutator alone must leave the derived data right.
#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"
#include "scheduler/core/pods/dry_run.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

// The agents a and b have their Nodes. No scan of the queue and no REVIVE has been requested.
class Tables : public testing::Test {
 protected:
  Tables() {
    pass(1h);
    (void)agents_.update({agent("a"), agent("b")});
    agents_.mark_synced();
    agents_.refresh();
    RangeAllocator ranges(context_, cache_, agents_);
    ranges.run(true);
    for (const NodePlan& plan : plan_nodes(context_, cache_, agents_, ranges)) {
      const Node node = decode_node(encode_new_node(plan, WallTime()));
      agents_.update_node(nullptr, std::make_shared<const Node>(node));
    }
    agents_.refresh();
    for (auto& [id, each] : agents_) agents_.set_executor_in_doubt(each, false);
    forget_requests();
  }

  void pass(Duration time) { context_.set_time(context_.now() + time); }

  // Each returns whether that has been requested since it was last called.
  bool scan_requested() {
    pass(1s);
    return rescan_.take_due();
  }
  bool revive_requested() {
    pass(1s);
    const std::uint64_t before = offers_.revives_sent();
    offers_.revive_if_due();
    return offers_.revives_sent() > before;
  }
  void forget_requests() {
    scan_requested();
    revive_requested();
    while (pods_.take_due_for_review() != nullptr || tasks_.take_due_for_review() != nullptr)
      continue;
  }

  TrackedPod& put_pod(const Json& pod) {
    const PodPointer after = std::make_shared<const Pod>(decode_pod(pod));
    const TrackedPod* known = pods_.find(after->meta.uid);
    pods_.update(known != nullptr ? PodPointer(known->pod()) : nullptr, after);
    return pods_.at(after->meta.uid);
  }
  void delete_pod(const TrackedPod& tracked) { pods_.update(PodPointer(tracked.pod()), nullptr); }

  QueuedPod& queue_pod(const std::string& name) {
    queue_.add(put_pod(pod_json(name)));
    return *queue_.find(kube::Uid(name));
  }

  TrackedTask& launch(const TrackedPod& tracked, const std::string& node,
                      StringMap annotations = {}) {
    return tasks_.add_launched(
        contract::new_task_id(tracked.uid(), random_), mesos::AgentId(node),
        {.pod_uid = tracked.uid(), .node_name = node, .annotations = std::move(annotations)});
  }

  // Each pod that plugins see, as "POD@NODE".
  std::vector<std::string> visible() const {
    std::vector<std::string> all;
    for (const auto& [pod, node] : cache_.cluster().pods) {
      all.push_back(pod->meta.name + "@" + node->meta.name);
    }
    return all;
  }
  const std::map<std::string, kube::Uid>& holders() const { return cache_.cluster().holders; }
  TrackedAgent& agent_a() { return *agents_.find(mesos::AgentId("a")); }

  Random random_{1};
  Context context_{test_settings(), random_};
  RescanTimer rescan_{context_};
  OfferPool offers_{context_};
  ClusterCache cache_{context_, rescan_};
  PodTable pods_{context_, rescan_, cache_};
  TaskTable tasks_{context_, rescan_, cache_, pods_};
  SchedulingQueue queue_{context_, rescan_, pods_, offers_};
  AgentTable agents_{context_, rescan_, cache_, pods_, tasks_, offers_};
};

TEST_F(Tables, ALaunchPutsThePodOnItsNodeAndTheTasksEndTakesItOff) {
  TrackedPod& web = put_pod(pod_json("web", requests("2")));
  forget_requests();
  TrackedTask& task = launch(web, "a", {{std::string(kHoldsAnnotation), "seat"}});
  const mesos::TaskId id = task.id();
  EXPECT_EQ(web.task(), id);
  EXPECT_THAT(visible(), ElementsAre("web@a"));
  EXPECT_THAT(holders(), ElementsAre(Pair("seat", web.uid())));
  EXPECT_EQ(cache_.count_pods_on("a"), 1);
  EXPECT_EQ(tasks_.totals_on(agent_a().id()).held.cpu, Millicpu(2000));
  EXPECT_TRUE(scan_requested());

  tasks_.remove(task);
  EXPECT_FALSE(web.has_task());
  EXPECT_TRUE(web.had_task(id));
  EXPECT_THAT(visible(), IsEmpty());
  EXPECT_THAT(holders(), IsEmpty());
  EXPECT_EQ(cache_.count_pods_on("a"), 0);
  EXPECT_EQ(tasks_.totals_on(agent_a().id()).tasks, 0);
  EXPECT_TRUE(scan_requested());
  EXPECT_EQ(pods_.take_due_for_review(), &web);
}

TEST_F(Tables, ATaskThatIsReportedOnAnotherAgentIsCountedOnlyThere) {
  TrackedTask& task = launch(put_pod(pod_json("web", requests("2"))), "a");
  tasks_.set_agent(task, mesos::AgentId("b"));
  EXPECT_EQ(tasks_.totals_on(mesos::AgentId("a")).held.cpu, Millicpu());
  EXPECT_EQ(tasks_.totals_on(mesos::AgentId("b")).held.cpu, Millicpu(2000));
}

TEST_F(Tables, APlacementThatIsLearntLateBringsItsHolds) {
  const TrackedPod& web = put_pod(pod_json("web"));
  TrackedTask& task = tasks_.add_reported(contract::new_task_id(web.uid(), random_));
  tasks_.assign_to_pod(task, &agent_a().node_name());
  EXPECT_THAT(visible(), ElementsAre("web@a"));
  EXPECT_THAT(holders(), IsEmpty());
  tasks_.set_placement(task, {.annotations = {{std::string(kHoldsAnnotation), "seat"}}});
  EXPECT_THAT(holders(), ElementsAre(Pair("seat", web.uid())));
}

TEST_F(Tables, ATaskIsDueForReviewWhenItOrItsPodChanges) {
  const TrackedPod& web = put_pod(pod_json("web"));
  const TrackedTask& task = launch(web, "a");
  EXPECT_EQ(tasks_.take_due_for_review(), nullptr);
  tasks_.modify(task.id());
  EXPECT_EQ(tasks_.take_due_for_review(), &task);
  put_pod(pod_json("web", "", "'labels': {'app': 'web'}"));
  EXPECT_EQ(tasks_.take_due_for_review(), &task);
  delete_pod(web);
  EXPECT_EQ(tasks_.take_due_for_review(), &task);
  EXPECT_THAT(visible(), IsEmpty());
}

TEST_F(Tables, PluginsSeeABoundPodOnlyWhileItsNodeExistsAndItIsUnfinished) {
  put_pod(pod_json("web", "'nodeName': 'c'"));
  EXPECT_THAT(visible(), IsEmpty());
  const auto first = std::make_shared<const Node>(Node{.meta = {.name = "c"}});
  agents_.update_node(nullptr, first);
  EXPECT_THAT(visible(), ElementsAre("web@c"));

  const auto second = std::make_shared<const Node>(*first);
  agents_.update_node(first, second);
  EXPECT_EQ(cache_.cluster().pods.at(0).node, second.get());
  agents_.update_node(second, nullptr);
  EXPECT_THAT(visible(), IsEmpty());

  agents_.update_node(nullptr, first);
  put_pod(pod_json("web", "'nodeName': 'c'", "", "'phase': 'Succeeded'"));
  EXPECT_THAT(visible(), IsEmpty());
  EXPECT_THAT(cache_.pods_on("c"), IsEmpty());
}

TEST_F(Tables, DeletingAQueuedPodFreesAllThatWasKeptForIt) {
  QueuedPod& web = queue_pod("web");
  queue_.reserve(web, "a", {"volume"}, {});
  queue_.set_feasible_agents(web, 1, false);
  pods_.set_recovery(web.tracked(), TrackedPod::Recovery::kReading);
  EXPECT_THAT(visible(), ElementsAre("web@a"));
  EXPECT_THAT(holders(), ElementsAre(Pair("volume", web.uid())));
  EXPECT_EQ(cache_.count_pods_on("a"), 0);
  EXPECT_EQ(queue_.feasible_pods(), 1);
  EXPECT_THAT(pods_.being_read(), ElementsAre(web.uid()));
  forget_requests();

  delete_pod(web.tracked());
  EXPECT_TRUE(queue_.empty());
  EXPECT_EQ(queue_.feasible_pods(), 0);
  EXPECT_EQ(queue_.take_due_for_test(), nullptr);
  EXPECT_THAT(pods_.being_read(), IsEmpty());
  EXPECT_THAT(visible(), IsEmpty());
  EXPECT_THAT(holders(), IsEmpty());
  EXPECT_TRUE(scan_requested());
  EXPECT_TRUE(revive_requested());
}

TEST_F(Tables, AReservedHoldGivesWayToATaskAndReturnsAfterIt) {
  QueuedPod& first = queue_pod("first");
  queue_.reserve(first, "a", {"seat"}, {});
  const TrackedPod& second = put_pod(pod_json("second"));
  EXPECT_FALSE(cache_.is_held_by_another("seat", second.uid()));

  TrackedTask& task = launch(second, "b", {{std::string(kHoldsAnnotation), "seat"}});
  EXPECT_THAT(holders(), ElementsAre(Pair("seat", second.uid())));
  EXPECT_TRUE(cache_.is_held_by_another("seat", first.uid()));
  tasks_.remove(task);
  EXPECT_THAT(holders(), ElementsAre(Pair("seat", first.uid())));
}

TEST_F(Tables, AQueuedPodThatChangesGetsANewDemandAndANewTest) {
  QueuedPod& web = queue_pod("web");
  ASSERT_EQ(queue_.take_due_for_test(), &web);
  queue_.set_feasible_agents(web, 1, false);
  put_pod(pod_json("web", "", "'annotations': {'k8s.mesosphere.io/roles': 'other'}"));
  EXPECT_FALSE(web.demand());
  EXPECT_EQ(queue_.feasible_pods(), 0);
  EXPECT_EQ(queue_.take_due_for_test(), &web);
}

TEST_F(Tables, APodTakesOffersOnlyAfterTheReviveThatItsFeasibleAgentsRequested) {
  QueuedPod& web = queue_pod("web");
  queue_.set_feasible_agents(web, 1, false);
  EXPECT_FALSE(queue_.takes_offers(web));
  EXPECT_TRUE(revive_requested());
  EXPECT_TRUE(queue_.takes_offers(web));
  queue_.set_feasible_agents(web, 1, false);
  EXPECT_FALSE(revive_requested());
  queue_.set_feasible_agents(web, 3, false);
  EXPECT_TRUE(revive_requested());
  EXPECT_EQ(queue_.feasible_pods(), 1);
}

TEST_F(Tables, ADryRunLeavesTheClusterAsItFoundIt) {
  TrackedPod& running = put_pod(pod_json("running"));
  TrackedPod& waiting = put_pod(pod_json("waiting"));
  launch(running, "a", {{std::string(kHoldsAnnotation), "seat"}});
  {
    DryRun dry_run(cache_);
    dry_run.add(waiting, cache_.find_node("b"));
    dry_run.add(running, cache_.find_node("b"));
    EXPECT_THAT(visible(), UnorderedElementsAre("running@a", "waiting@b"));
    dry_run.remove(running);
    EXPECT_THAT(visible(), ElementsAre("waiting@b"));
    EXPECT_THAT(holders(), IsEmpty());
  }
  EXPECT_THAT(visible(), ElementsAre("running@a"));
  EXPECT_THAT(holders(), ElementsAre(Pair("seat", running.uid())));
}

TEST_F(Tables, AnAgentThatOpensOrClosesRequestsAScanAndOneThatStaysTheSameDoesNot) {
  for (const bool closed : {true, false}) {
    agents_.set_in_maintenance(agent_a(), closed);
    EXPECT_TRUE(scan_requested());
    agents_.set_retirement(agent_a(), false, closed);
    EXPECT_TRUE(scan_requested());
    agents_.set_in_maintenance(agent_a(), closed);
    agents_.set_retirement(agent_a(), false, closed);
    EXPECT_FALSE(scan_requested());
  }
  agents_.mark_unfit(agent_a(), "no Docker");
  EXPECT_TRUE(scan_requested());
  EXPECT_EQ(agents_.why_unavailable(agent_a()), "the agent is unfit: no Docker");
  context_.set_time(agents_.next_refresh());
  agents_.refresh();
  EXPECT_TRUE(scan_requested());
  EXPECT_EQ(agents_.why_unavailable(agent_a()), std::nullopt);
}

TEST_F(Tables, AnAgentThatTheMasterDropsWantsNoMinionAndLeavesItsNodeBehind) {
  agents_.set_wants_minion(agent_a(), true);
  EXPECT_TRUE(agents_.any_wants_minion());
  EXPECT_TRUE(revive_requested());
  EXPECT_FALSE(agents_.update({agent("b")}));
  agents_.refresh();
  EXPECT_FALSE(agents_.any_wants_minion());
  EXPECT_EQ(agents_.find_by_node("a"), nullptr);
  EXPECT_TRUE(agents_.missing_agents().at("a").was_listed);
  EXPECT_THAT(cache_.cluster().nodes, ElementsAre(cache_.find_node("b").get()));
}

TEST_F(Tables, TheTestsOfOneScanDelayTheNextByAtMostTenSeconds) {
  for (const auto& [tests, delay] :
       {std::pair<int, Duration>(0, 500ms), {200'000, 2s}, {9'000'000, 10s}}) {
    rescan_.request();
    ASSERT_TRUE(scan_requested());
    rescan_.count_tests(tests);
    rescan_.request();
    EXPECT_EQ(rescan_.next(), context_.now() + delay);
    context_.set_time(rescan_.next());
    EXPECT_TRUE(rescan_.take_due());
  }
}

}  // namespace

}  // namespace minion::scheduler
