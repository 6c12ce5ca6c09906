// placement: times the scheduler's core alone. It plays the API server and Mesos, and counts only
// the processor time that is spent inside the core.
#include <ctime>

#include "common/base/flags.h"
#include "common/base/process.h"
#include "scheduler/core/core.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

struct Scenario {
  int agents = 5000;
  int pods = 150'000;
  int replicas = 100;
  int waves = 1;
  int misfits = 0;
  bool spread = false;
};

mesos::Agent make_agent(int number) {
  const std::string name = fmt::format("agent-{}", number);
  mesos::Agent agent{.id = mesos::AgentId(name),
                     .hostname = name,
                     .ip = "10.0.0.1",
                     .connected = true,
                     .has_task_limits = true,
                     .region = "here",
                     .zone = fmt::format("zone-{}", number % 3)};
  mesos::ResourceGroup group{.amounts = {Millicpu(32'000), mebibytes(131'072), mebibytes(500'000)}};
  group.amounts.ports.add({31000, 32000});
  agent.resources.add(group);
  return agent;
}

class Driver {
 public:
  explicit Driver(const Scenario& scenario)
      : scenario_(scenario),
        core_({.executor = {.id = mesos::ExecutorId("minion"),
                            .info = std::make_shared<const Json>(Json::object({})),
                            .size = {Millicpu(250), mebibytes(64)}}},
              random_) {
    MasterState state{.asked_at = now_, .executors = mesos::AgentExecutors()};
    for (int i = 0; i < scenario.agents; ++i) {
      const mesos::Agent& agent = state.agents.emplace_back(make_agent(i));
      offers_[agent.id] = {.agent = agent.id, .role = "*", .resources = agent.resources};
    }
    core_.mesos_event(mesos::event::Subscribed{}, now_);
    core_.master_polled(state, now_);
    decide();
    for (const NodePlan& plan : core_.node_plans()) {
      const Node node = decode_node(encode_new_node(plan, WallTime()));
      core_.node_changed(nullptr, std::make_shared<const Node>(node), now_);
    }
    decide();
  }

  Json run() {
    double placing = 0;
    double binding = 0;
    spent_ = 0;
    if (scenario_.misfits > 0) submit_misfits();
    const double refusing = std::exchange(spent_, 0);
    for (int wave = 0; wave < scenario_.waves; ++wave) {
      std::vector<PodPointer> pods;
      const int end = scenario_.pods / scenario_.waves * (wave + 1);
      for (int i = end - scenario_.pods / scenario_.waves; i < end; ++i) {
        pods.push_back(make_pod(i, "250m"));
      }
      submit(pods);
      // A spread may let a pod in only after others have gone before it.
      while (offer()) now_ += 1s;
      placing += std::exchange(spent_, 0);
      start_tasks();
      binding += std::exchange(spent_, 0);
    }
    return Json::object({{"bound", bound_},
                         {"refused", std::ssize(refused_)},
                         {"placing", placing},
                         {"binding", binding},
                         {"refusing", refusing}});
  }

 private:
  template <class Work>
  void timed(const Work& work) {
    const std::clock_t begun = std::clock();
    work();
    spent_ += static_cast<double>(std::clock() - begun) / CLOCKS_PER_SEC;
  }

  PodPointer make_pod(int number, std::string_view cpu) {
    const std::string app = fmt::format("app-{}", number / scenario_.replicas);
    const Json labels = Json::object({{"app", app}});
    const auto over = [&](std::string_view key, std::string_view otherwise) {
      return Json::object({{"topologyKey", key},
                           {"maxSkew", 1},
                           {"whenUnsatisfiable", otherwise},
                           {"labelSelector", Json::object({{"matchLabels", labels}})}});
    };
    const Json requests = Json::object({{"cpu", cpu}, {"memory", "512Mi"}});
    const Json container =
        Json::object({{"name", "main"}, {"resources", Json::object({{"requests", requests}})}});
    Json spec = Json::object({{"containers", Json::array({container})}});
    if (scenario_.spread) {
      spec.set("topologySpreadConstraints",
               Json::array({over("topology.kubernetes.io/zone", "DoNotSchedule"),
                            over("kubernetes.io/hostname", "ScheduleAnyway")}));
    }
    const Json meta = Json::object({{"name", fmt::format("{}-{}", app, number)},
                                    {"namespace", "default"},
                                    {"uid", random_.hex(36)},
                                    {"resourceVersion", "1"},
                                    {"labels", labels}});
    return std::make_shared<const Pod>(
        decode_pod(Json::object({{"metadata", meta}, {"spec", spec}})));
  }

  void submit(const std::vector<PodPointer>& pods) {
    now_ += 10ms;
    timed([&] {
      for (const PodPointer& pod : pods) core_.pod_changed(nullptr, pod, now_);
    });
    decide();
  }

  // Submits pods that fit nowhere, and so wait through all the waves. Half of them would fit an
  // idle agent, so every agent is first given a large pod.
  void submit_misfits() {
    std::vector<PodPointer> fillers;
    fillers.reserve(offers_.size());
    for (int i = 0; i < scenario_.agents; ++i) fillers.push_back(make_pod(-1 - i, "17"));
    submit(fillers);
    offer();
    start_tasks();
    spent_ = 0;
    bound_ = 0;
    for (int i = 0; i < scenario_.misfits; ++i) {
      submit({make_pod(scenario_.pods + i, i / scenario_.replicas % 2 == 0 ? "1000" : "20")});
    }
  }

  // Returns whether anything was launched.
  bool offer() {
    now_ += 1s;
    decide();
    if (core_.offers().is_suppressed()) return false;
    mesos::event::Offers event;
    for (auto& [id, offer] : offers_) {
      offer.id = mesos::OfferId(random_.hex(40));
      event.offers.push_back(offer);
    }
    const mesos::SchedulerEvent offers = std::move(event);
    const std::size_t before = starting_.size();
    timed([&] { core_.mesos_event(offers, now_); });
    decide();
    return starting_.size() > before;
  }

  void start_tasks() {
    std::vector<mesos::SchedulerEvent> updates = std::exchange(starting_, {});
    const auto send_updates = [&] {
      timed([&] {
        for (const mesos::SchedulerEvent& update : updates) core_.mesos_event(update, now_);
      });
      decide();
    };
    send_updates();
    const std::vector<action::Bind> binds = std::exchange(binds_, {});
    std::vector<PodPointer> bound;
    for (const action::Bind& bind : binds) {
      auto pod = std::make_shared<Pod>(*bind.pod);
      pod->spec.node_name = bind.node;
      pod->meta.annotations = bind.annotations;
      bound.push_back(std::move(pod));
    }
    timed([&] {
      for (std::size_t i = 0; i < binds.size(); ++i) {
        core_.bind_ended(binds[i].task, {}, now_);
        core_.pod_changed(binds[i].pod, bound[i], now_);
      }
    });
    decide();
    for (mesos::SchedulerEvent& update : updates) {
      std::get<mesos::event::Update>(update).status.state = mesos::TaskState::kRunning;
    }
    send_updates();
    bound_ += std::ssize(binds);
  }

  void decide() {
    for (TimePoint next = now_; next <= now_;) {
      Decision decision;
      timed([&] { decision = core_.decide(now_); });
      next = decision.next;
      for (Action& each : decision.actions) take(std::move(each));
    }
  }

  void take(Action action) {
    if (auto* bind = std::get_if<action::Bind>(&action)) binds_.push_back(std::move(*bind));
    if (const auto* change = std::get_if<action::SetConditionFalse>(&action)) {
      refused_.insert(change->pod->meta.uid);
    }
    const auto* call = std::get_if<mesos::SchedulerCall>(&action);
    const auto* accept = call != nullptr ? std::get_if<mesos::call::Accept>(call) : nullptr;
    if (accept == nullptr) return;
    mesos::Offer& offer = offers_.at(accept->agent);
    if (offer.executors.empty()) offer.resources.take(accept->executor.resources.total(), {"*"});
    offer.executors = {accept->executor.id};
    for (const mesos::call::TaskInfo& task : accept->tasks) {
      offer.resources.take(task.resources.total(), {"*"});
      starting_.emplace_back(mesos::event::Update{{.task = task.id,
                                                   .state = mesos::TaskState::kStarting,
                                                   .data = task.data,
                                                   .uuid = random_.uuid_bytes(),
                                                   .agent = accept->agent,
                                                   .executor = accept->executor.id}});
    }
  }

  Scenario scenario_;
  Random random_{1};
  Core core_;
  TimePoint now_ = TimePoint() + 1h;
  std::map<mesos::AgentId, mesos::Offer> offers_;
  std::vector<mesos::SchedulerEvent> starting_;
  std::vector<action::Bind> binds_;
  std::int64_t bound_ = 0;
  std::set<kube::Uid> refused_;
  double spent_ = 0;
};

int placement_main(const Arguments& arguments) {
  constexpr int kMost = 10'000'000;
  Scenario scenario;
  FlagSet flags("placement", "", "Prints the seconds that the scheduler's core takes, as JSON.");
  flags.add("agents", scenario.agents, 1, kMost, "How many agents there are, in three zones.");
  flags.add("pods", scenario.pods, 0, kMost, "How many pods come.");
  flags.add("replicas", scenario.replicas, 1, kMost, "How many pods have the same labels.");
  flags.add("waves", scenario.waves, 1, kMost, "In how many equal parts the pods come.");
  flags.add("misfits", scenario.misfits, 0, kMost, "How many pods come first that fit nowhere.");
  flags.add("spread", scenario.spread, "Spreads replicas over zones, and if it can over hosts.");
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  fmt::print("{}\n", Driver(scenario).run().dump());
  return 0;
}

}  // namespace
}  // namespace minion::scheduler

int main(int argc, char** argv) {
  minion::prepare_process();
  return minion::scheduler::placement_main({argv + 1, argv + argc});
}
