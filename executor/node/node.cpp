#include "executor/node/node.h"

namespace minion::executor {

Node::Node(Dependencies dependencies, Options options, TaskStore* task_store, Callback on_synced)
    : dependencies_(std::move(dependencies)),
      options_(std::move(options)),
      task_store_(task_store),
      on_synced_(std::move(on_synced)),
      next_sync_(dependencies_.loop),
      static_source_(dependencies_.loop, options_, instance().under_mesos(), dependencies_.handover,
                     [this] { sync_soon(); }) {}

Result<std::unique_ptr<Node>> Node::open(Dependencies dependencies, Options options,
                                         TaskStore* task_store, Callback on_synced) {
  if (options.server.port != 0) {
    const auto usable = check_certificate_files(options.server.files);
    if (!usable) return fail(usable.error());
  }
  std::unique_ptr<Node> node(
      new Node(std::move(dependencies), std::move(options), task_store, std::move(on_synced)));
  Node& self = *node;
  const auto containers_changed = [&self](const kube::Uid& pod) {
    if (self.pod_manager_) self.pod_manager_->containers_changed(pod);
    self.sync_soon();
  };
  auto runtime =
      self.dependencies_.open_runtime({.state_changed = [&self] { self.runtime_changed(); },
                                       .containers_changed = containers_changed});
  if (!runtime) return fail(runtime.error());
  self.runtime_ = std::move(*runtime);
  auto network = self.dependencies_.open_network();
  if (!network) return fail(network.error());
  self.network_ = std::move(*network);
  return node;
}

void Node::take_identity(const contract::NodeIdentity& identity, std::optional<kube::Config> api) {
  invariant(!pod_manager_, "a node is named once");
  log::info("this is node {}, at {}", identity.name, identity.ip);
  name_ = identity.name;
  const Callback changed = [this] { sync_soon(); };
  if (api) {
    const NodeFacts facts{.identity = identity,
                          .machine = dependencies_.machine,
                          .under_mesos = instance().under_mesos(),
                          .api_port = options_.server.port,
                          .pod_network = options_.network.name};
    api_ = std::make_unique<ApiConnection>(dependencies_.loop, std::move(*api),
                                           dependencies_.make_transport, facts,
                                           instance().memory_dir(), changed);
  }
  join_network(identity);
  const std::optional<contract::Handover>& handover = dependencies_.handover;
  const bool on_trial = handover && handover->on_trial;
  NodeContext context{.loop = dependencies_.loop,
                      .options = options_,
                      .instance = instance(),
                      .machine = dependencies_.machine,
                      .runtime = *runtime_,
                      .network = *network_,
                      .api = api_.get(),
                      .host_ip = identity.ip,
                      // As on a kubelet, a probe checks no certificate.
                      .probe_client = dependencies_.make_transport({.tls = {.insecure = true}}),
                      .on_trial = on_trial,
                      .doubts_api_server =
                          on_trial && api_ && api_->client.config().server != handover->api_server};
  pod_manager_ = std::make_unique<PodManager>(std::move(context), name_, static_source_,
                                              task_store_, dependencies_.kubelet_dir, changed);
  eviction_ = std::make_unique<eviction::EvictionManager>(
      *pod_manager_, dependencies_.gauges, name_, [this] {
        if (api_) api_->reporter.set_pressure(eviction_->pressure());
      });
  // Without an API server no caller of the node's API could be authorized.
  if (api_ && options_.server.port != 0) {
    stats_ = std::make_unique<stats::Collector>(name_, *pod_manager_, eviction_->disks(),
                                                dependencies_.gauges);
    server_ = server::Server::start(
        options_.server, identity, api_->client, *runtime_, [this] { return pods_to_serve(); },
        [this](const std::string& key) { return directory_of(key); }, *stats_);
  }
  runtime_changed();
}

void Node::join_network(const contract::NodeIdentity& identity) {
  const auto status_changed = [this] {
    if (api_) api_->reporter.set_network_conditions(network_->conditions());
  };
  network_->join(
      {.node = identity,
       .api = api_ ? &api_->client : nullptr,
       .events = api_ ? &api_->events : nullptr,
       .status_changed = status_changed,
       .address_lost = [this](const kube::Uid& pod) { pod_manager_->containers_changed(pod); }});
  status_changed();
}

void Node::update_network(bool pods_known) {
  if (runtime_->state() != Runtime::State::kReady) return;
  std::vector<PodPointer> pods;
  for (const auto& [uid, worker] : pod_manager_->workers()) pods.push_back(worker.desired().pod);
  network_->update(pods, runtime_->observed(), pods_known);
}

void Node::offer_serving_certificate(const std::string& file) {
  http::CertificateFiles& files = options_.server.files;
  if (!files.has_key_pair()) files.certificate = files.key = file;
}

std::vector<server::NodePod> Node::pods_to_serve() const {
  std::vector<server::NodePod> pods;
  for (const auto& [uid, worker] : pod_manager_->workers()) {
    const DesiredPod& desired = worker.desired();
    pods.push_back({desired.pod, worker.status(),
                    desired.api_copy ? desired.api_copy->meta.uid : kube::Uid(),
                    desired.stop.has_value()});
  }
  return pods;
}

std::string Node::directory_of(const std::string& pod_key) const {
  const PodPointer pod = api_->pods.find(pod_key);
  return pod ? instance().disk_dir() + "/" + pod->meta.uid.str() : "";
}

void Node::set_agent_capacity(contract::CpuAndMemory capacity) {
  agent_capacity_ = capacity;
  sync_soon();
}

void Node::shut_down(WallTime deadline, Duration extra_time_for_drivers) {
  shutdown_at_ = deadline;
  extra_time_for_drivers_ = extra_time_for_drivers;
  sync_soon();
}

bool Node::is_empty() const {
  if (!pod_manager_) return true;
  const auto& workers = pod_manager_->workers();
  return runtime_->state() == Runtime::State::kReady && runtime_->observed().pods().empty() &&
         (!api_ || !api_->mirrors.busy()) && pod_manager_->volume_manager().is_at_rest() &&
         std::all_of(workers.begin(), workers.end(),
                     [](const auto& entry) { return entry.second.progress().settled; });
}

void Node::runtime_changed() {
  if (eviction_) eviction_->runtime_changed();
  if (api_ && runtime_->state() != Runtime::State::kStarting) {
    api_->reporter.set_runtime(fmt::format("{}://{}", runtime_->name(), runtime_->version()),
                               runtime_->problem());
  }
  if (pod_manager_) pod_manager_->runtime_changed();
  sync_soon();
}

void Node::sync_soon() {
  next_sync_.after(0s, [this] { sync(); });
}

void Node::sync() {
  if (pod_manager_) {
    const bool api_known = api_ ? api_->synced() : task_store_ == nullptr;
    pod_manager_->sync({.manifests_known = static_source_.complete(),
                        .api_known = api_known,
                        .under_mesos = task_store_ != nullptr,
                        .static_defaults = static_defaults(),
                        .agent_capacity = agent_capacity_,
                        .shutdown_at = shutdown_at_,
                        .extra_time_for_drivers = extra_time_for_drivers_,
                        .agent_unreachable = api_ && api_->reporter.agent_unreachable(),
                        .pressure = eviction_->pressure()});
    update_network(api_known && static_source_.complete());
    eviction_->set_allocatable_memory(agent_memory_);
    eviction_->pods_changed();
    if (shutdown_at_ && is_empty()) pod_manager_->volume_manager().give_up_kubelet_dir();
  }
  on_synced_();
}

// Only the data of tasks says that the agent has no task limits.
contract::Defaults Node::static_defaults() const {
  const auto is_capped = [](const auto& entry) {
    return entry.second.placement && entry.second.placement->defaults.capped_by_tasks;
  };
  const bool capped =
      task_store_ != nullptr && std::ranges::any_of(task_store_->records(), is_capped);
  return capped ? options_.defaults.without_task_limits() : options_.defaults;
}

contract::DaemonReport Node::report(const AgentConnection* agent,
                                    std::vector<std::string> other_problems) const {
  if (server_) other_problems.push_back(server_->problem());
  const contract::NetworkReport network =
      pod_manager_ ? network_->report() : contract::NetworkReport();
  other_problems.insert(other_problems.end(), network.problems.begin(), network.problems.end());
  contract::DaemonReport report =
      executor_report({*runtime_, static_source_, pod_manager_.get(), api_.get(), agent, name_,
                       std::move(other_problems)});
  if (!pod_manager_) return report;
  auto& details = std::get<contract::ExecutorReport>(report.details);
  details.network = network;
  if (server_) std::ranges::copy(server_->credentials(), std::back_inserter(details.credentials));
  const Pressure& pressure = eviction_->pressure();
  if (pressure.memory) report.pressures.emplace_back("MemoryPressure");
  if (pressure.disk) report.pressures.emplace_back("DiskPressure");
  if (pressure.pids) report.pressures.emplace_back("PIDPressure");
  report.unfinished = unfinished_work();
  if (const std::string& harm = pod_manager_->withheld(); !harm.empty())
    report.objection = "the new minion would " + harm;
  return report;
}

std::string Node::unfinished_work() const {
  if (!pod_manager_) return "";
  for (const auto& [uid, worker] : pod_manager_->workers()) {
    if (!worker.is_in_hook_or_stop()) continue;
    return fmt::format("the pod {} runs a hook or stops a container",
                       worker.desired().pod->meta.key());
  }
  return "";
}

}  // namespace minion::executor
