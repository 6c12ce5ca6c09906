// No quantity that the API server accepts may make Mesos refuse a task or fail to write a cgroup.
#include <cmath>

#include "harness.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;
using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

// What Mesos makes of a TaskInfo or an ExecutorInfo, in its own arithmetic.
struct AsMesosReads {
  explicit AsMesosReads(JsonView info) {
    const auto request = [&](std::string_view name) {
      long long fixed = 0;
      for (const JsonView resource : info["resources"].items()) {
        if (resource["name"].text() != name) continue;
        fixed += std::llround(resource["scalar"]["value"].number() * 1000);
      }
      const long long whole = fixed / 1000;
      return static_cast<double>(whole) + static_cast<double>(fixed % 1000) / 1000;
    };
    cpus = request("cpus");
    mem = request("mem");
  }

  double cpus;
  double mem;
};

std::vector<Json> task_infos(const mesos::call::Accept& accept) {
  const Json call = mesos::encode_scheduler_call(mesos::FrameworkId("f"), accept);
  return call["accept"]["operations"].items().at(0)["launch"]["task_infos"].map(
      [](JsonView task) { return Json(task); });
}

mesos::Agent agent_with_cpus(std::int64_t cpus) {
  mesos::Agent made = agent("a");
  made.resources.add(resource_group(cpus - 8, 1 << 20));
  return made;
}

void report_cgroup_version(CoreHarness& harness, const std::string& version) {
  harness.change_node(
      "a", [&](Node& node) { node.meta.labels["k8s.mesosphere.io/cgroupVersion"] = version; });
}

// Pods with quantities of every kind come and go on one agent, and the scheduler restarts.
class QuantityChurn {
 public:
  explicit QuantityChurn(std::uint64_t seed) : random_(seed) {
    if (v1_ || one_in(2)) report_cgroup_version(harness_, v1_ ? "v1" : "v2");
  }

  void step() {
    if (one_in(20)) restart();
    if (one_in(4) && !running_.empty()) {
      const auto ending = std::next(running_.begin(), pick(std::ssize(running_)));
      harness_.end(ending->second.launch);
      running_.erase(ending);
      check_cgroup();
    }
    add_pod();
  }

  std::size_t running() const { return running_.size(); }

 private:
  struct Running {
    Launch launch;
    AsMesosReads task;
  };

  std::int64_t pick(std::int64_t count) {
    return static_cast<std::int64_t>(random_.below(static_cast<std::uint64_t>(count)));
  }
  bool one_in(std::int64_t count) { return pick(count) == 0; }

  std::string any_quantity() {
    static const std::vector<std::string> kEdges = {
        "0",         "1n",        "500M",       "8Ei",   "9223372036854775807",
        "175921860", "175921861", "100000001m", "1e100", std::string(150, '7')};
    static const std::vector<std::string> kSuffixes = {
        "n", "u", "m", "", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    if (one_in(3)) return kEdges.at(random_.below(kEdges.size()));
    return std::to_string(1 + pick(2000)) + kSuffixes.at(random_.below(kSuffixes.size()));
  }

  // As the API server leaves them: a limit has a request, which is no larger.
  void add_resource(Json& requests, Json& limits, const char* name, const std::string& usual) {
    if (one_in(6)) return;
    std::string request = one_in(12) ? any_quantity() : usual;
    std::string limit = one_in(3) ? request : any_quantity();
    const auto size = [](const std::string& text) {
      const Quantity read = parse_quantity(text).value_or(Quantity{INT64_MAX, INT64_MAX});
      return std::pair(read.units, read.thousandths);
    };
    if (size(limit) < size(request)) std::swap(request, limit);
    requests.set(name, request);
    if (!one_in(5)) limits.set(name, limit);
  }

  Json any_containers(std::int64_t count, bool init) {
    Json list = Json::array();
    for (std::int64_t i = 0; i < count; ++i) {
      Json requests = Json::object();
      Json limits = Json::object();
      add_resource(requests, limits, "cpu", fmt::format("{}m", 1 + pick(one_in(3) ? 30000 : 2000)));
      add_resource(requests, limits, "memory", fmt::format("{}k", 1 + pick(500000)));
      if (one_in(8)) add_resource(requests, limits, "ephemeral-storage", "1M");
      Json made = Json::object({{"name", "c"}});
      made.set("resources", Json::object({{"requests", requests}, {"limits", limits}}));
      if (init && one_in(2)) made.set("restartPolicy", "Always");
      list.push(made);
    }
    return list;
  }

  Json any_pod(const std::string& name) {
    Json spec = Json::object({{"containers", any_containers(1 + pick(2), false)},
                              {"initContainers", any_containers(pick(3), true)}});
    if (one_in(4)) {
      const Json volume =
          json("{'emptyDir': {'medium': 'Memory', 'sizeLimit': '" + any_quantity() + "'}}");
      spec.set("volumes", Json::array({volume, volume}));
    }
    const Json amounts = Json::object({{"cpu", any_quantity()}, {"memory", any_quantity()}});
    if (one_in(30)) spec.set("overhead", amounts);
    if (one_in(30)) spec.set("resources", Json::object({{"limits", amounts}}));
    return pod_json(name).set("spec", spec);
  }

  void add_pod() {
    const std::string name = fmt::format("p{}", ++made_);
    const Json pod = any_pod(name);
    SCOPED_TRACE(pod.dump());
    harness_.put_pod(pod);
    harness_.pass(1s);
    harness_.offer();
    const std::vector<mesos::call::Accept> accepts = harness_.take<mesos::call::Accept>();
    if (accepts.empty()) {
      harness_.pass(5s);
      // Only a request keeps a pod waiting, and the pod is told so.
      EXPECT_THAT(harness_.last_warning(name), testing::ContainsRegex("the pod needs [0-9]"));
      return harness_.delete_pod(name);
    }
    const mesos::call::TaskInfo& task = accepts.at(0).tasks.back();
    const Json info = task_infos(accepts.at(0)).back();
    const AsMesosReads read(info);
    EXPECT_GT(read.cpus, 0);
    EXPECT_GT(read.mem, 0) << "Mesos takes no limit without a request";
    EXPECT_EQ(info["limits"].dump(), R"({"cpus":{"value":"Infinity"},"mem":{"value":"Infinity"}})");
    executor_ = AsMesosReads(info["executor"]);
    const Launch launch{accepts.at(0).agent, task, contract::decode_placement(task.data).value()};
    running_.emplace(name, Running{launch, read});
    check_cgroup();
    harness_.bind(launch, pod);
    harness_.forget_actions();
  }

  void restart() {
    harness_.restart();
    for (const auto& [id, task] : harness_.minion_tasks) {
      harness_.update(task, {.state = TaskState::kRunning});
    }
    for (const auto& [name, each] : running_) {
      harness_.update(each.launch,
                      {.state = TaskState::kRunning, .reason = "REASON_RECONCILIATION"});
    }
  }

  void check_cgroup() const {
    AsMesosReads sum = executor_.value();
    for (const auto& [name, each] : running_) sum.cpus += each.task.cpus;
    sum.cpus += 0.01;  // The minion task's.
    EXPECT_TRUE(v1_ || std::floor(sum.cpus * 100) <= 10'000) << "cgroup v2 refuses the weight";
  }

  Random random_;
  bool v1_ = one_in(2);
  CoreHarness harness_{{agent_with_cpus(one_in(2) ? 64 : 256)}};
  int made_ = 0;
  std::optional<AsMesosReads> executor_;
  std::map<std::string, Running> running_;
};

TEST(Quantities, MesosCanApplyAnyOfThemAloneOrSummed) {
  std::size_t most_running = 0;
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    QuantityChurn churn(seed);
    for (int step = 0; step < 60 && !HasFailure(); ++step) churn.step();
    most_running = std::max(most_running, churn.running());
  }
  EXPECT_GT(most_running, 20U);
}

TEST(Quantities, AnExecutorGetsNoMoreTasksThanItCanKeep) {
  CoreHarness harness;
  const auto orphan = [](int number) {
    return Launch{mesos::AgentId("a"), {.id = mesos::TaskId(fmt::format("pod.gone{}.1", number))}};
  };
  harness.run("first");  // With the minion task, that makes two.
  for (int number = 0; number < 998; ++number) {
    harness.update(orphan(number), {.state = TaskState::kRunning});
  }
  EXPECT_TRUE(contains(harness.place(pod_json("web")), "too many tasks"));
  harness.update(orphan(0), {.state = TaskState::kKilled});
  harness.pass(1s);
  harness.offer();
  EXPECT_THAT(harness.take_launches(), SizeIs(1));
}

class LargeAgent : public testing::Test {
 protected:
  std::vector<Launch> launches() {
    harness_.pass(1s);
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_{{agent_with_cpus(256)}};
};

TEST_F(LargeAgent, GivesMoreThanAHundredCpusOnlyOnceItsMinionReportsCgroupV1) {
  for (const char* name : {"one", "two"}) harness_.put_pod(pod_json(name, requests("60")));
  ASSERT_THAT(launches(), SizeIs(1));
  report_cgroup_version(harness_, "v2");
  harness_.pass(5s);
  EXPECT_THAT(launches(), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("two"), "only 100 in all"));

  harness_.forget_actions();
  report_cgroup_version(harness_, "v1");
  EXPECT_THAT(launches(), SizeIs(1));
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(1));
}

TEST_F(LargeAgent, ANewSchedulerCountsATaskAsItWasLaunchedThoughItsPodHasShrunk) {
  const Launch task = harness_.run("one", requests("60"));
  harness_.show_bound(task, requests("1"));
  harness_.restart();
  harness_.update(task, {.state = TaskState::kRunning});
  EXPECT_TRUE(contains(harness_.place(pod_json("two", requests("60"))), "only 100 in all"));
  EXPECT_EQ(harness_.place(pod_json("three", requests("39"))), "a");
}

TEST_F(LargeAgent, GetsAMinionToTellWhetherAPodOfMoreThanAHundredCpusCanRun) {
  EXPECT_TRUE(contains(harness_.place(pod_json("giant", requests("120"))), "only 100 in all"));
  harness_.poll_master();
  const Launch minion_task = launches().at(0);
  EXPECT_TRUE(minion_task.placement.pod_uid.empty());
  harness_.update(minion_task, {.state = TaskState::kRunning});
  report_cgroup_version(harness_, "v1");
  EXPECT_EQ(launches().at(0).placement.pod_name, "giant");
}

TEST_F(LargeAgent, APodPreemptsForRoomBeneathTheHundred) {
  harness_.settle(pod_json("low", requests("60")));
  harness_.place(pod_json("high", requests("60") + ", 'priority': 10"));
  EXPECT_THAT(harness_.evictions(), ElementsAre("low"));
}

}  // namespace
}  // namespace minion::scheduler
