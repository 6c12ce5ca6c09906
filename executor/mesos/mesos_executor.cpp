#include "executor/mesos/mesos_executor.h"

#include "common/base/process.h"
#include "common/contract/task_gone.h"
#include "executor/mesos/node_joiner.h"
#include "executor/mesos/run_file.h"
#include "executor/resources/extension_keeper.h"
#include "executor/upgrade/stager.h"

namespace minion::executor {
namespace {

constexpr Duration kLastAcknowledgementWait = 3s;

class MesosExecutor final : public Daemon {
 public:
  MesosExecutor(Loop& loop, RunFile run, TaskStore task_store, OnExit on_exit)
      : loop_(loop),
        run_(std::move(run)),
        task_store_(std::move(task_store)),
        on_exit_(std::move(on_exit)),
        recheck_(loop),
        exit_deadline_(loop),
        acknowledgement_deadline_(loop) {}

  Result<> open(Dependencies dependencies, Options options, mesos::ExecutorEnvironment self);

  contract::DaemonReport report() const override;
  void reload() override { node_->static_source().reload(); }
  void stop() override { shut_down("the minion is stopping"); }

 private:
  void follow_upgrades();
  std::string certificate_problem() const;
  Fitness check_fitness() const;
  bool is_ready_to_exit() const;
  void message_received(const std::string& data);
  void end_task_without_record(const mesos::TaskId& task);
  void update_tasks();
  void send(const mesos::TaskId& task, const TaskUpdate& update);

  void shut_down(std::string_view cause);
  void exit_if_done();
  void exit(int code);

  Loop& loop_;
  RunFile run_;
  TaskStore task_store_;
  http::Credentials agent_credentials_;
  OnExit on_exit_;
  std::string unfit_because_;  // Why a task has been refused, until the node is fit again.
  bool shutting_down_ = false;
  bool may_be_unknown_to_master_ = false;  // Its minion task was, so nothing may ever end it.
  std::unique_ptr<Node> node_;
  std::optional<AgentConnection> agent_;
  std::optional<NodeJoiner> joiner_;
  std::optional<ExtensionKeeper> extensions_;
  std::optional<UpgradeStager> upgrades_;
  Timer recheck_;
  Timer exit_deadline_;
  Timer acknowledgement_deadline_;
};

Result<> MesosExecutor::open(Dependencies dependencies, Options options,
                             mesos::ExecutorEnvironment self) {
  self.tls = self.tls || options.mesos_tls;
  auto tls = tls_towards_agent(self);
  if (!tls) return fail(tls.error());
  agent_credentials_ = http::credentials_in(*tls, "the LIBPROCESS_SSL_ files", "mesos-");
  auto transport = dependencies.make_transport({.tls = std::move(*tls)});
  auto node = Node::open(std::move(dependencies), std::move(options), &task_store_,
                         [this] { update_tasks(); });
  if (!node) return fail(node.error());
  node_ = std::move(*node);

  const auto subscribed = [this](const mesos::to_executor::Subscribed& event) {
    joiner_->agent_subscribed(event);
    node_->static_source().take_payload(event.executor_data);
    const contract::CpuAndMemory own{event.executor_resources.cpu, event.executor_resources.memory};
    extensions_->subscribed(event.executor_resources);
    if (upgrades_) upgrades_->send_report();
    node_->set_agent_memory(event.agent_resources.memory);
    node_->set_agent_capacity(
        shortfall({event.agent_resources.cpu, event.agent_resources.memory}, own));
  };
  agent_.emplace(loop_, std::move(self), std::move(transport), task_store_,
                 AgentConnection::Handlers{
                     .subscribed = subscribed,
                     .tasks_changed = [this] { node_->sync_soon(); },
                     .message = [this](const std::string& data) { message_received(data); },
                     .shut_down = [this](std::string_view cause) { shut_down(cause); }});
  joiner_.emplace(*node_, task_store_, *agent_);
  extensions_.emplace(*node_, task_store_, [this](std::string_view message) {
    agent_->send_message(AgentConnection::Topic::kUsage, message);
  });
  if (node_->dependencies().handover) follow_upgrades();
  if (run_.shutdown_began) shut_down("an earlier executor was shutting down");
  node_->sync_soon();
  return {};
}

void MesosExecutor::follow_upgrades() {
  const auto send_report = [this](std::string_view message) {
    agent_->send_message(AgentConnection::Topic::kRevision, message);
  };
  // The next executor needs the credentials that exit() would remove.
  const auto staged = [this] {
    if (const OnExit on_exit = std::exchange(on_exit_, nullptr)) on_exit(contract::kExitStaged);
  };
  upgrades_.emplace(*node_, *extensions_, run_.sandbox,
                    UpgradeStager::Handlers{send_report, staged});
}

contract::DaemonReport MesosExecutor::report() const {
  contract::DaemonReport report =
      node_->report(&*agent_, {joiner_->problem(), task_store_.problem(), certificate_problem()});
  auto& details = std::get<contract::ExecutorReport>(report.details);
  details.usage = extensions_->usage();
  std::ranges::copy(agent_credentials_, std::back_inserter(details.credentials));
  if (upgrades_) {
    contract::RevisionReport running = upgrades_->report();
    details.revision = std::move(running.revision.id);
    details.upgrade = std::move(running.upgrade);
    if (report.objection.empty()) report.objection = upgrades_->objection();
  }
  if (const CertificateManager* certificates = joiner_->certificates()) {
    details.certificate_expiry = certificates->expiry();
  }
  return report;
}

std::string MesosExecutor::certificate_problem() const {
  const CertificateManager* certificates = joiner_->certificates();
  return certificates != nullptr ? certificates->problem() : "";
}

Fitness MesosExecutor::check_fitness() const {
  using Verdict = Fitness::Verdict;
  const Runtime& runtime = node_->runtime();
  if (runtime.state() == Runtime::State::kUnfit) return {Verdict::kUnfit, runtime.problem()};
  if (!joiner_->problem().empty()) return {Verdict::kUnfit, joiner_->problem()};
  if (!task_store_.problem().empty()) return {Verdict::kNotYet, task_store_.problem()};
  if (runtime.state() != Runtime::State::kReady) return {Verdict::kNotYet, runtime.problem()};
  const ApiConnection* api = node_->api();
  if (api == nullptr) return {Verdict::kNotYet, certificate_problem()};
  return api->synced() ? Fitness{Verdict::kFit} : Fitness{Verdict::kNotYet, api->problem()};
}

bool MesosExecutor::is_ready_to_exit() const {
  if (shutting_down_) return node_->is_empty();
  const auto is_pods = [](const auto& entry) {
    return contract::pod_of_task(entry.first).has_value();
  };
  return !unfit_because_.empty() && check_fitness().verdict != Fitness::Verdict::kFit &&
         std::ranges::none_of(task_store_.records(), is_pods) &&
         pods_with_files(node_->instance()).empty();
}

// A pod that already runs in a task that is gone goes on, until the scheduler gives it another.
void MesosExecutor::message_received(const std::string& data) {
  if (upgrades_ && upgrades_->handle_message(Json::parse(data).value_or(Json()))) return;
  const auto gone = contract::decode_task_gone(data);
  if (!gone) return joiner_->message_received(data);
  const auto found = task_store_.records().find(*gone);
  if (found == task_store_.records().end()) return end_task_without_record(*gone);
  if (found->second.ended() || found->second.has_had_pod) return;
  send(*gone, {mesos::TaskState::kKilled, "The Mesos master does not know the task",
               contract::TaskEndReason::kNoPod});
  if (contract::is_minion_task(*gone)) may_be_unknown_to_master_ = true;
}

// If its record is damaged and its pod has been deleted, nothing else would ever end the task.
void MesosExecutor::end_task_without_record(const mesos::TaskId& task) {
  const auto pod = contract::pod_of_task(task);
  const Runtime& runtime = node_->runtime();
  if (!pod || task_store_.damage().empty() || runtime.state() != Runtime::State::kReady ||
      !runtime.observed().of(*pod).empty()) {
    return;
  }
  task_store_.kill(task, std::nullopt, loop_.wall_time());
  node_->sync_soon();
}

// Runs after each sync of the node's pods.
void MesosExecutor::update_tasks() {
  joiner_->try_to_join();
  const PodManager* pods = node_->pod_manager();
  const bool ready_to_exit = is_ready_to_exit();
  const bool leaves_nothing =
      shutting_down_ && ready_to_exit && pods != nullptr && !pods->has_directories();
  extensions_->update(shutting_down_ || ready_to_exit);
  bool waits = !joiner_->problem().empty();
  for (const auto& [id, record] : task_store_.records()) {
    TaskFacts facts{.fitness = check_fitness(),
                    .shutting_down = shutting_down_,
                    .ready_to_exit = ready_to_exit,
                    .leaves_nothing = leaves_nothing,
                    .surplus = extensions_->is_surplus(id),
                    .launch_grace = node_->options().launch_grace,
                    .now = loop_.wall_time()};
    const PodWorker* worker =
        pods != nullptr && record.placement ? pods->find(record.placement->pod_uid) : nullptr;
    if (worker != nullptr) facts.note_worker(record, worker->desired().task, worker->progress());
    if (const auto update = next_update(record, facts)) send(id, *update);
    waits = waits ||
            (!record.has_had_pod && !record.ended() && record.state != mesos::TaskState::kRunning);
  }
  // A task that waits for its pod has a deadline, and no event says that a kubeconfig has appeared.
  if (waits) recheck_.after(1s, [this] { node_->sync_soon(); });
  if (check_fitness().verdict == Fitness::Verdict::kFit) unfit_because_.clear();
  exit_if_done();
}

void MesosExecutor::send(const mesos::TaskId& task, const TaskUpdate& update) {
  log::info("task {}: {}{}{}", task, to_string(update.state), update.message.empty() ? "" : ": ",
            update.message);
  if (update.ending == contract::TaskEndReason::kAgentUnfit) unfit_because_ = update.message;
  task_store_.add_update(task, update);
  agent_->flush();
  node_->sync_soon();
}

void MesosExecutor::shut_down(std::string_view cause) {
  if (std::exchange(shutting_down_, true)) return;
  if (upgrades_) upgrades_->stop();
  const ShutdownPlan plan = plan_shutdown(agent_->self().shutdown_grace);
  const WallTime now = loop_.wall_time();
  run_.shutdown_began = std::min(run_.shutdown_began.value_or(now), now);
  if (const auto saved = write_run_file(node_->options().node.root_dir, run_); !saved) {
    log::warning("{}", saved.error().message);
  }
  const WallTime deadline = *run_.shutdown_began + plan.kill_after;
  log::info("{}; stopping all pods by {}", cause, format_time(deadline));
  node_->shut_down(deadline, plan.extra_time_for_drivers());
  exit_deadline_.after(*run_.shutdown_began + plan.exit_after - now, [this] {
    if (node_->is_empty()) return exit(0);
    log::error("the grace period is over before all pods have been stopped and recorded");
    exit(kExitUnfinished);
  });
}

void MesosExecutor::exit_if_done() {
  const TaskStore::Records& tasks = task_store_.records();
  if (shutting_down_) {
    const auto ended = [](const auto& entry) { return entry.second.ended(); };
    if (!node_->is_empty() || !std::all_of(tasks.begin(), tasks.end(), ended)) return;
    if (tasks.empty()) return exit(0);
    // After a framework's teardown, or with the agent gone, nobody acknowledges the last updates.
    if (acknowledgement_deadline_.pending()) return;
    acknowledgement_deadline_.after(kLastAcknowledgementWait, [this] { exit(0); });
  } else if (task_store_.is_surely_empty() && is_ready_to_exit()) {
    // This executor holds resources for nothing, and the next will see the agent's settings anew.
    log::error("this agent cannot run pods: {}", unfit_because_);
    exit(kExitMisconfigured);
  } else if (task_store_.is_surely_empty() && may_be_unknown_to_master_) {
    shut_down("the Mesos master knew none of the minion's tasks");
  }
}

void MesosExecutor::exit(int code) {
  if (joiner_->certificates() != nullptr) {
    std::ignore = remove_tree(node_->instance().credentials_dir());
  }
  if (const OnExit on_exit = std::exchange(on_exit_, nullptr)) on_exit(code);
}

}  // namespace

ShutdownPlan plan_shutdown(Duration grace) {
  const Duration exit_after = std::max<Duration>(grace - 2s, grace / 4 * 3);
  return {exit_after - std::min<Duration>(13s, exit_after / 2), exit_after};
}

Result<std::unique_ptr<Daemon>> start_under_mesos(Dependencies dependencies, Options options,
                                                  mesos::ExecutorEnvironment self,
                                                  const std::string& mesos_sandbox,
                                                  Daemon::OnExit on_exit) {
  Loop& loop = dependencies.loop;
  auto run = claim_root_dir(options.node.root_dir, mesos_sandbox);
  if (!run) return fail(run.error());
  auto task_store = TaskStore::open(options.node.root_dir, loop.make_random());
  if (!task_store) return fail(task_store.error());
  auto executor = std::make_unique<MesosExecutor>(loop, std::move(*run), std::move(*task_store),
                                                  std::move(on_exit));
  const auto opened = executor->open(std::move(dependencies), std::move(options), std::move(self));
  if (!opened) return fail(opened.error());
  return executor;
}

}  // namespace minion::executor
