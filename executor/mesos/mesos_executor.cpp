#include "executor/mesos/mesos_executor.h"

#include "common/base/process.h"
#include "executor/mesos/run_file.h"
#include "executor/node/certificate_manager.h"
#include "executor/node/node.h"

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

  Result<> open(Options options, mesos::ExecutorEnvironment self) {
    self.tls = self.tls || options.mesos_tls;
    auto tls = tls_towards_agent(self);
    if (!tls) return fail(tls.error());
    auto node = Node::open(loop_, std::move(options), &task_store_, [this] { settle_tasks(); });
    if (!node) return fail(node.error());
    node_ = std::move(*node);
    agent_.emplace(loop_, std::move(self), std::move(*tls), task_store_,
                   AgentConnection::Handlers{
                       .subscribed =
                           [this](const mesos::to_executor::Subscribed& welcome) {
                             agent_hostname_ = welcome.agent_hostname;
                             note_agent_ports(welcome.agent_ports);
                             node_->static_source().take_payload(welcome.executor_data);
                           },
                       .tasks_changed = [this] { node_->sync_soon(); },
                       .message =
                           [this](const std::string& data) {
                             if (certificates_) certificates_->receive(data);
                           },
                       .shut_down = [this](std::string_view cause) { shut_down(cause); }});
    if (run_.shutdown_began) shut_down("an earlier executor was shutting down");
    node_->sync_soon();
    return {};
  }

  contract::DaemonReport report() const override {
    contract::DaemonReport report = node_->report(
        &*agent_,
        {joining_.problem(), task_store_.problem(), certificates_ ? certificates_->problem() : ""});
    if (certificates_) {
      std::get<contract::ExecutorReport>(report.details).certificate_expiry =
          certificates_->expiry();
    }
    return report;
  }
  void reload() override { node_->static_source().reload(); }
  void stop() override { shut_down("the minion is stopping"); }

 private:
  // The scheduler chooses the node's name, and the first task brings it.
  Result<> join() {
    const NodeOptions& options = node_->options().node;
    const auto saved = contract::read_node_file(options.root_dir);
    auto identity = saved.value_or(std::nullopt);
    if (!identity) identity = identity_from_tasks();
    if (!identity && !saved) identity = identity_from_agent();
    if (!identity) return {};
    const std::string& name = identity->name;
    if (!options.hostname_override.empty() && options.hostname_override != name) {
      return fail("--hostname-override is {}, but the scheduler calls this node {}; remove it",
                  options.hostname_override, name);
    }
    if (options.needs_certificates()) {
      identity->kubeconfig = request_certificates(name);
      if (identity->kubeconfig.empty()) return {};
    } else if (options.kubeconfig.empty()) {
      return fail(
          "the executor has no kubeconfig; give the scheduler --issue-node-certificates or "
          "--minion-kubeconfig, or the agent's executors MINION_KUBECONFIG");
    }
    auto config = kube::load_kubeconfig(certificates_ ? identity->kubeconfig : options.kubeconfig);
    if (!config) return fail(config.error());
    if (!saved) log::error("the record of this node's name is damaged: {}", saved.error().message);
    if (saved.value_or(std::nullopt) != identity) {
      if (auto written = write_node_file(options.root_dir, *identity); !written) return written;
    }
    node_->take_identity(*identity, std::move(*config));
    return {};
  }

  // Gives the path of the node's kubeconfig, once there is one.
  std::string request_certificates(const std::string& name) {
    if (!certificates_) {
      certificates_.emplace(loop_, node_->runtime().instance().credentials_dir(), name,
                            CertificateManager::Handlers{
                                .send = [this](const auto& data) { agent_->send_message(data); },
                                .changed = [this] { node_->sync_soon(); }});
    }
    if (!certificates_->expiry()) return "";
    node_->offer_serving_certificate(certificates_->serving_file());
    return certificates_->kubeconfig_file();
  }

  std::optional<contract::NodeIdentity> identity_from_tasks() const {
    const std::string& given_ip = node_->options().node.node_ip;
    for (const auto& [id, record] : task_store_.records()) {
      if (!record.placement || record.placement->node_name.empty()) continue;
      return contract::NodeIdentity{record.placement->node_name,
                                    given_ip.empty() ? record.placement->node_ip : given_ip,
                                    agent_ports_};
    }
    return std::nullopt;
  }

  // For when every file that held the name is damaged.
  std::optional<contract::NodeIdentity> identity_from_agent() const {
    if (agent_hostname_.empty()) return std::nullopt;
    const std::string& given_ip = node_->options().node.node_ip;
    const auto endpoint = http::parse_host_port(agent_->self().agent_endpoint);
    return contract::NodeIdentity{contract::node_name_for(agent_hostname_),
                                  given_ip.empty() && endpoint ? endpoint->host : given_ip,
                                  agent_ports_};
  }

  // A node file that was made anew from the tasks may have been written before the agent answered.
  void note_agent_ports(const std::string& ports) {
    agent_ports_ = ports;
    const std::string& root_dir = node_->options().node.root_dir;
    auto identity = contract::read_node_file(root_dir).value_or(std::nullopt);
    if (!identity || identity->mesos_ports) return;
    identity->mesos_ports = ports;
    if (const auto written = write_node_file(root_dir, *identity); !written) {
      log::warning("{}", written.error().message);
    }
  }

  Fitness fitness() const {
    using Verdict = Fitness::Verdict;
    const Runtime& runtime = node_->runtime();
    if (runtime.state() == Runtime::State::kUnfit) return {Verdict::kUnfit, runtime.problem()};
    if (joining_.active()) return {Verdict::kUnfit, joining_.problem()};
    if (!task_store_.problem().empty()) return {Verdict::kNotYet, task_store_.problem()};
    if (runtime.state() != Runtime::State::kReady) return {Verdict::kNotYet, runtime.problem()};
    const ApiConnection* api = node_->api();
    if (api == nullptr) return {Verdict::kNotYet, certificates_ ? certificates_->problem() : ""};
    return api->synced() ? Fitness{Verdict::kFit} : Fitness{Verdict::kNotYet, api->problem()};
  }

  TaskFacts facts_of(const TaskRecord& record) const {
    TaskFacts facts{.fitness = fitness(),
                    .shutting_down = shutting_down_,
                    .launch_grace = node_->options().launch_grace,
                    .now = loop_.wall_time()};
    const PodManager* pod_manager = node_->pod_manager();
    const PodWorker* worker = pod_manager != nullptr && record.placement
                                  ? pod_manager->find(record.placement->pod_uid)
                                  : nullptr;
    if (worker != nullptr) facts.note_worker(record, worker->desired().task, worker->progress());
    return facts;
  }

  void settle_tasks() {
    if (node_->pod_manager() == nullptr) {
      const auto joined = join();
      joined ? joining_.clear() : joining_.report(joined.error().message);
    }
    bool waits = joining_.active();
    for (const auto& [id, record] : task_store_.records()) {
      if (const auto update = next_update(record, facts_of(record))) send(id, *update);
      waits = waits || (!record.has_had_pod && !record.ended());
    }
    if (waits) recheck_.after(1s, [this] { node_->sync_soon(); });
    if (fitness().verdict == Fitness::Verdict::kFit) unfit_because_.clear();
    consider_leaving();
  }

  void send(const mesos::TaskId& task, const TaskUpdate& update) {
    log::info("task {}: {}{}{}", task, to_string(update.state), update.message.empty() ? "" : ": ",
              update.message);
    if (update.ending == contract::Ending::kAgentUnfit) unfit_because_ = update.message;
    task_store_.add_update(task, update);
    agent_->flush();
    node_->sync_soon();
  }

  void consider_leaving() {
    const TaskStore::Records& tasks = task_store_.records();
    if (shutting_down_) {
      const auto ended = [](const auto& entry) { return entry.second.ended(); };
      if (!node_->is_empty() || !std::all_of(tasks.begin(), tasks.end(), ended)) return;
      if (tasks.empty()) return leave(0);
      // After a framework's teardown, or with the agent gone, nobody acknowledges the last updates.
      if (!acknowledgement_deadline_.pending())
        acknowledgement_deadline_.after(kLastAcknowledgementWait, [this] { leave(0); });
    } else if (task_store_.is_surely_empty() && !unfit_because_.empty() &&
               pods_with_files(node_->runtime().instance()).empty()) {
      // It holds resources for nothing, and the next executor will see the agent's settings anew.
      log::error("this agent cannot run pods: {}", unfit_because_);
      leave(kExitMisconfigured);
    }
  }

  void shut_down(std::string_view cause) {
    if (std::exchange(shutting_down_, true)) return;
    const ShutdownPlan plan = plan_shutdown(agent_->self().shutdown_grace);
    const WallTime now = loop_.wall_time();
    run_.shutdown_began = std::min(run_.shutdown_began.value_or(now), now);
    if (const auto saved = write_run_file(node_->options().node.root_dir, run_); !saved) {
      log::warning("{}", saved.error().message);
    }
    const WallTime deadline = *run_.shutdown_began + plan.kill_after;
    log::info("{}; stopping all pods by {}", cause, format_time(deadline));
    node_->shut_down(deadline);
    exit_deadline_.after(*run_.shutdown_began + plan.exit_after - now, [this] {
      if (node_->is_empty()) return leave(0);
      log::error("the grace period is over before all pods have been stopped and recorded");
      leave(kExitUnfinished);
    });
  }

  void leave(int exit_code) {
    if (certificates_) std::ignore = remove_tree(node_->runtime().instance().credentials_dir());
    if (const OnExit on_exit = std::exchange(on_exit_, nullptr)) on_exit(exit_code);
  }

  Loop& loop_;
  RunFile run_;
  TaskStore task_store_;
  OnExit on_exit_;
  log::Trouble joining_{"joining the cluster"};
  std::string agent_hostname_;
  std::optional<std::string> agent_ports_;
  std::string unfit_because_;
  bool shutting_down_ = false;
  std::unique_ptr<Node> node_;
  std::optional<AgentConnection> agent_;
  std::optional<CertificateManager> certificates_;
  Timer recheck_;
  Timer exit_deadline_;
  Timer acknowledgement_deadline_;
};

}  // namespace

ShutdownPlan plan_shutdown(Duration grace) {
  const Duration exit_after = std::max<Duration>(grace - 2s, grace / 4 * 3);
  return {exit_after - std::min<Duration>(13s, exit_after / 2), exit_after};
}

Result<std::unique_ptr<Daemon>> start_under_mesos(Loop& loop, Options options,
                                                  Daemon::OnExit on_exit) {
  auto self = mesos::read_executor_environment(environment_variable);
  if (!self) return fail(self.error());
  auto run = claim_root_dir(options.node.root_dir, environment_variable("MESOS_DIRECTORY"));
  if (!run) return fail(run.error());
  auto task_store = TaskStore::open(options.node.root_dir);
  if (!task_store) return fail(task_store.error());
  auto executor = std::make_unique<MesosExecutor>(loop, std::move(*run), std::move(*task_store),
                                                  std::move(on_exit));
  if (const auto opened = executor->open(std::move(options), std::move(*self)); !opened) {
    return fail(opened.error());
  }
  return executor;
}

}  // namespace minion::executor
