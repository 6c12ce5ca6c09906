// The core against a modelled master, executors and API server, under random faults. Each channel
// keeps its order but runs at its own pace. A seed replays a run.
#include <deque>

#include "bench.h"
#include "common/base/loop.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : random_(seed) { restart_scheduler(); }

  void run() {
    for (int step = 0; step < 600 && !testing::Test::HasFailure(); ++step) {
      if (chance(8)) disturb();
      advance();
    }
    faulty_ = false;
    for (int step = 0; step < 2000 && !at_peace() && !testing::Test::HasFailure(); ++step) {
      advance();
    }
    EXPECT_TRUE(at_peace()) << pods_.size() << " pods and " << tasks_.size() << " tasks";
  }

 private:
  struct ModelTask {
    mesos::AgentId agent;
    mesos::call::TaskInfo info;
    std::deque<mesos::TaskStatus> updates;  // The first is in flight.
    TaskState state = TaskState::kStaging;

    bool ended() const { return state >= TaskState::kFinished; }
  };
  using Channel = std::deque<Callback>;

  bool chance(std::uint64_t one_in) { return random_.below(one_in) == 0; }

  template <class Map>
  auto& pick(Map& map) {
    return *std::next(map.begin(), static_cast<std::ptrdiff_t>(random_.below(map.size())));
  }

  void advance() {
    now_ += random_.below(faulty_ ? 200 : 1000) * 1ms;
    for (Channel* channel : {&watch_, &events_, &calls_, &writes_, &surveys_}) {
      while (!channel->empty() && !(faulty_ && chance(2))) {
        const Callback deliver = std::move(channel->front());
        channel->pop_front();
        deliver();
      }
    }
    run_executors();
    if (chance(3)) make_offers();
    if (chance(20)) survey();
    for (const Action& action : core_->decide(now_).actions) {
      std::visit([this](const auto& each) { perform(each); }, action);
    }
    register_nodes();
  }

  void disturb() {
    const std::uint64_t dice = random_.below(12);
    if (dice < 5 && pods_.size() < 8) {
      const std::string name = fmt::format("p{}", ++serial_);
      store(name,
            decode_pod(pod_json(name, requests("1") + (chance(4) ? ",'nodeName': 'b'" : ""))));
    } else if (dice < 8 && !pods_.empty()) {
      store(std::string(pick(pods_).first), std::nullopt);
    } else if (dice == 8 && !executors_.empty()) {
      end_executor(mesos::AgentId(pick(executors_).first));
    } else if (dice == 9) {
      restart_scheduler();
    } else if (dice == 10) {
      core_->mesos_lost(now_);
      subscribe();
    }
  }

  // Every pod runs under the task that it names, and there is no other task.
  bool at_peace() const {
    const auto runs = [&](const auto& entry) {
      const ModelTask* task = find_in(tasks_, task_named_by(*entry.second));
      return task != nullptr && task->state == TaskState::kRunning && task->updates.empty();
    };
    return pods_.size() == tasks_.size() && std::all_of(pods_.begin(), pods_.end(), runs) &&
           suppressed_ && offers_.empty();
  }

  static mesos::TaskId task_named_by(const Pod& pod) {
    return mesos::TaskId(pod.meta.annotation(contract::kTaskIdAnnotation));
  }

  // The scheduler's process.

  void restart_scheduler() {
    Settings settings = test_settings();
    settings.executor.id = mesos::ExecutorId(fmt::format("minion-{}", random_.below(3)));
    settings.executor.info = std::make_shared<const Json>(++serial_);
    settings.bound_pod_timeout = settings.idle_executor_timeout = 24h;
    core_ = std::make_unique<Core>(settings, random_);
    watch_.clear();
    writes_.clear();
    for (const auto& [name, pod] : pods_) core_->pod_changed(nullptr, pod, now_);
    for (const auto& [name, node] : nodes_) core_->node_changed(nullptr, node, now_);
    subscribe();
  }

  void subscribe() {
    events_.clear();
    calls_.clear();
    surveys_.clear();
    offers_.clear();
    refused_.clear();
    suppressed_ = true;
    core_->mesos_event(mesos::event::Subscribed{}, now_);
    for (const auto& [id, task] : tasks_) {
      if (!task.updates.empty()) send(mesos::event::Update{task.updates.front()});
    }
    survey();
  }

  // The API server.

  void store(const std::string& name, std::optional<Pod> pod) {
    const PodPointer after = pod ? std::make_shared<const Pod>(std::move(*pod)) : nullptr;
    const PodPointer before = std::exchange(pods_[name], after);
    if (!after) pods_.erase(name);
    watch_.emplace_back([this, before, after] { core_->pod_changed(before, after, now_); });
  }

  void register_nodes() {
    if (nodes_.size() == agents_.size()) return;
    for (const NodePlan& plan : core_->node_plans()) {
      nodes_[plan.name] = std::make_shared<const Node>(decode_node(encode_new_node(plan, {})));
      core_->node_changed(nullptr, nodes_[plan.name], now_);
    }
  }

  void perform(const action::Bind& bind) {
    writes_.emplace_back([this, bind] {
      const PodPointer* present = find_in(pods_, bind.pod->meta.name);
      if (present == nullptr || ((*present)->bound() && (*present)->spec.node_name != bind.node)) {
        return core_->bind_ended(bind.task, fail("refused"), now_);
      }
      Pod pod = **present;
      const ModelTask* earlier = find_in(tasks_, task_named_by(pod));
      EXPECT_TRUE(earlier == nullptr || earlier->ended() || earlier->info.id == bind.task)
          << "pod " << pod.meta.name << " is taken from a live task";
      pod.spec.node_name = bind.node;
      pod.meta.annotations = bind.annotations;
      store(bind.pod->meta.name, pod);
      writes_.emplace_back([this, bind] { core_->bind_ended(bind.task, {}, now_); });
    });
  }

  void perform(const action::ReadPod& read) {
    writes_.emplace_back([this, meta = read.pod->meta] {
      const PodPointer* fresh = find_in(pods_, meta.name);
      core_->pod_read(meta.uid, fresh != nullptr ? *fresh : nullptr, now_);
    });
  }

  void perform(const action::ListExecutors& /*request*/) { survey(); }
  static void perform(const action::FailPod& failure) { ADD_FAILURE() << failure.message; }
  static void perform(const action::DeletePod& /*deletion*/) { ADD_FAILURE() << "a deletion"; }
  static void perform(const action::Evict& /*eviction*/) { ADD_FAILURE() << "an eviction"; }
  static void perform(const action::Nominate& /*nomination*/) { ADD_FAILURE() << "a nomination"; }
  static void perform(const action::Patch& /*patch*/) { ADD_FAILURE() << "a patch"; }
  static void perform(const action::DenyCondition& /*denial*/) {}
  static void perform(const action::Announce& /*news*/) {}

  // The master.

  void send(const mesos::SchedulerEvent& event) {
    events_.emplace_back([this, event] { core_->mesos_event(event, now_); });
  }

  void survey() {
    surveys_.emplace_back(
        [this, answer = Survey{now_, agents_, executors_}] { core_->surveyed(answer, now_); });
  }

  void make_offers() {
    mesos::event::Offers batch;
    for (const mesos::Agent& each : agents_) {
      mesos::Offer offer{mesos::OfferId(std::to_string(++serial_)), each.id, "*", each.resources};
      const auto subtract = [&](const mesos::Resources& used) {
        EXPECT_EQ(offer.resources.take(used.total(), {"*"}).total(), used.total()) << "overspent";
      };
      for (const auto& [id, task] : tasks_) {
        if (task.agent == each.id && !task.ended()) subtract(task.info.resources);
      }
      if (const mesos::Executor* executor = find_in(executors_, each.id)) {
        subtract(executor->resources);
        offer.executors = {executor->id};
      }
      const auto* refusal = find_in(refused_, each.id);

      if (suppressed_ || offers_.contains(each.id) ||
          (refusal != nullptr && offer.resources.total().cpu <= *refusal)) {
        continue;
      }
      batch.offers.push_back(offers_[each.id] = offer);
    }
    if (!batch.offers.empty()) send(batch);
  }

  void perform(const mesos::SchedulerCall& call) {
    calls_.emplace_back(
        [this, call] { std::visit([this](const auto& each) { obey(each); }, call); });
  }

  void obey(const mesos::call::Accept& accept) {
    if (faulty_ && chance(10)) return;
    ASSERT_EQ(offers_.erase(accept.agent), 1U);
    const mesos::Executor& running =
        executors_.emplace(accept.agent, accept.executor).first->second;
    EXPECT_EQ(running.id, accept.executor.id) << "a second executor on one agent";
    EXPECT_EQ(running.info, accept.executor.info) << "a changed ExecutorInfo";
    for (const mesos::call::TaskInfo& task : accept.tasks) {
      EXPECT_TRUE(tasks_.emplace(task.id, ModelTask{accept.agent, task}).second);
    }
  }

  void obey(const mesos::call::Decline& decline) {
    std::erase_if(offers_, [&](const auto& entry) {
      const mesos::Offer& offer = entry.second;
      if (std::count(decline.offers.begin(), decline.offers.end(), offer.id) == 0) return false;
      if (decline.refuse_for > 5s) refused_[offer.agent] = offer.resources.total().cpu;
      return true;
    });
  }

  void obey(const mesos::call::Revive& /*revive*/) {
    if (faulty_ && chance(10)) return;
    suppressed_ = false;
    refused_.clear();
  }
  void obey(const mesos::call::Suppress& /*suppress*/) { suppressed_ = true; }
  static void obey(const mesos::call::Shutdown& /*shutdown*/) { ADD_FAILURE() << "a shutdown"; }

  void obey(const mesos::call::Kill& kill) {
    ModelTask* task = find_in(tasks_, kill.task);
    if (task == nullptr) return report(kill.task, kill.agent);
    if (task->ended() || (faulty_ && chance(4))) return;
    for (const auto& [name, pod] : pods_) {
      EXPECT_NE(task_named_by(*pod), kill.task) << "the task of a living pod is killed";
    }
    change(*task, TaskState::kKilled);
  }

  void obey(const mesos::call::Acknowledge& acknowledgement) {
    ModelTask* task = find_in(tasks_, acknowledgement.task);
    if (task == nullptr || task->updates.empty()) return;
    if (task->updates.front().uuid != acknowledgement.uuid) return;
    task->updates.pop_front();
    if (!task->updates.empty()) send(mesos::event::Update{task->updates.front()});
    if (task->updates.empty() && task->ended()) tasks_.erase(acknowledgement.task);
  }

  void obey(const mesos::call::Reconcile& reconcile) {
    for (const auto& [id, on] : reconcile.tasks) report(id, on);
    if (!reconcile.tasks.empty()) return;
    for (const auto& [id, task] : tasks_) report(id, task.agent);
  }

  void report(const mesos::TaskId& id, const mesos::AgentId& on) {
    const ModelTask* task = find_in(tasks_, id);
    const TaskState state = task == nullptr         ? TaskState::kGone
                            : task->updates.empty() ? task->state
                                                    : task->updates.front().state;
    send(mesos::event::Update{
        {.task = id, .state = state, .reason = "REASON_RECONCILIATION", .agent = on}});
  }

  // The agents. Their executors never notice a deleted pod, which leaves that to the scheduler.

  void change(ModelTask& task, TaskState state) {
    task.state = state;
    task.updates.push_back({.task = task.info.id,
                            .state = state,
                            .data = task.ended() ? "" : task.info.data,
                            .uuid = std::to_string(++serial_),
                            .agent = task.agent});
    if (task.updates.size() == 1) send(mesos::event::Update{task.updates.front()});
  }

  void run_executors() {
    for (auto& [id, task] : tasks_) {
      const PodPointer* pod = find_in(pods_, contract::pod_of_task(id)->str());
      const bool has_pod = pod != nullptr && task_named_by(**pod) == id;
      if (task.state == TaskState::kStarting && has_pod) change(task, TaskState::kRunning);
      if (task.state == TaskState::kStaging && chance(3)) change(task, TaskState::kStarting);
      if (!task.updates.empty() && chance(100)) send(mesos::event::Update{task.updates.front()});
    }
  }

  void end_executor(const mesos::AgentId& on) {
    const mesos::ExecutorId id = executors_.extract(on).mapped().id;
    if (!chance(4)) send(mesos::event::Failure{on, id});
    for (auto& [task_id, task] : tasks_) {
      if (task.agent == on && !task.ended()) change(task, TaskState::kFailed);
    }
  }

  static mesos::Agent large_agent(const std::string& name) {
    mesos::Agent large = agent(name);
    large.resources.add(lot(8, 0));
    return large;
  }

  Random random_;
  TimePoint now_ = TimePoint() + 1h;
  bool faulty_ = true;
  int serial_ = 0;
  std::unique_ptr<Core> core_;
  Channel watch_, events_, calls_, writes_, surveys_;

  std::map<std::string, PodPointer> pods_;
  std::map<std::string, NodePointer> nodes_;
  std::vector<mesos::Agent> agents_ = {agent("a"), large_agent("b")};
  mesos::AgentExecutors executors_;
  std::map<mesos::TaskId, ModelTask> tasks_;
  std::map<mesos::AgentId, mesos::Offer> offers_;
  std::map<mesos::AgentId, Millicpu> refused_;
  bool suppressed_ = true;
};

// MINION_SIMULATION_SEEDS asks for a longer run.
TEST(SchedulerSimulation, HarmsNoPodAndEndsWithOneTaskForEach) {
  const auto seeds = parse_integer(environment_variable("MINION_SIMULATION_SEEDS")).value_or(60);
  for (std::int64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Simulation(static_cast<std::uint64_t>(seed)).run();
  }
}

}  // namespace
}  // namespace minion::scheduler
