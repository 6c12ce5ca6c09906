#include "executor/node/node.h"

namespace minion::executor {

Node::Node(Loop& loop, Options options, TaskStore* task_store, Callback on_synced)
    : loop_(loop),
      options_(std::move(options)),
      task_store_(task_store),
      on_synced_(std::move(on_synced)),
      next_sync_(loop),
      static_source_(loop, options_, [this] { sync_soon(); }) {}

Result<std::unique_ptr<Node>> Node::open(Loop& loop, Options options, TaskStore* task_store,
                                         Callback on_synced) {
  if (options.server.port != 0) {
    const auto usable = check_certificate_files(options.server.files);
    if (!usable) return fail(usable.error());
  }
  std::unique_ptr<Node> node(new Node(loop, std::move(options), task_store, std::move(on_synced)));
  Runtime::Handlers handlers{.state_changed = [self = node.get()] { self->runtime_changed(); },
                             .containers_changed =
                                 [self = node.get()](const kube::Uid& pod) {
                                   if (self->pod_manager_)
                                     self->pod_manager_->containers_changed(pod);
                                   self->sync_soon();
                                 }};
  const Options& kept = node->options_;
  auto runtime = Runtime::open(loop, kept.runtime, kept.node.root_dir, kept.node.runtime_dir,
                               std::move(handlers));
  if (!runtime) return fail(runtime.error());
  node->runtime_ = std::move(*runtime);
  return node;
}

void Node::take_identity(const contract::NodeIdentity& identity, std::optional<kube::Config> api) {
  invariant(!pod_manager_, "a node is named once");
  log::info("this is node {}, at {}", identity.name, identity.ip);
  name_ = identity.name;
  NodeFacts facts{identity, read_machine_info(options_.node.root_dir), task_store_ != nullptr,
                  options_.node.root_dir};
  facts.api_port = options_.server.port;
  const Callback changed = [this] { sync_soon(); };
  if (api) {
    api_ = std::make_unique<ApiConnection>(loop_, std::move(*api), facts,
                                           runtime_->instance().memory_dir(), changed);
  }
  const auto is_ours = [this](const std::string& container) {
    return runtime_->locate(ContainerId(container)).pid != 0;
  };
  network_ = std::make_unique<network::PodNetwork>(
      loop_, network::PodNetwork::Setup{options_.pod_network, runtime_->socket(),
                                        options_.node.runtime_dir, name_,
                                        api_ ? &api_->client : nullptr, is_ours});
  pod_manager_ = std::make_unique<PodManager>(
      NodeContext{loop_, options_, *runtime_, *network_, api_.get(), identity.ip,
                  facts.machine.capacity, facts.machine.disk},
      name_, static_source_, task_store_, changed);
  // Without an API server nobody could be authorized.
  if (api_ && options_.server.port != 0) {
    server_ = server::Server::start(options_.server, identity, api_->client, *runtime_,
                                    [this] { return pods_to_serve(); });
  }
  runtime_changed();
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

void Node::shut_down(WallTime deadline) {
  shutdown_at_ = deadline;
  sync_soon();
}

bool Node::is_empty() const {
  if (!pod_manager_) return true;
  const auto& workers = pod_manager_->workers();
  return runtime_->state() == Runtime::State::kReady && runtime_->pods().empty() &&
         (!api_ || !api_->mirrors.busy()) &&
         std::all_of(workers.begin(), workers.end(),
                     [](const auto& entry) { return entry.second.progress().settled; });
}

void Node::runtime_changed() {
  if (api_ && runtime_->state() != Runtime::State::kStarting) {
    api_->reporter.set_runtime(runtime_->version(), runtime_->problem());
  }
  if (pod_manager_) pod_manager_->runtime_changed();
  sync_soon();
}

void Node::sync_soon() {
  next_sync_.after(0s, [this] { sync(); });
}

void Node::sync() {
  if (pod_manager_) {
    pod_manager_->sync({.manifests_known = static_source_.complete(),
                        .api_known = api_ ? api_->synced() : task_store_ == nullptr,
                        .under_mesos = task_store_ != nullptr,
                        .static_default_limits = options_.default_limits,
                        .shutdown_at = shutdown_at_,
                        .agent_unreachable = api_ && api_->reporter.agent_unreachable()});
  }
  on_synced_();
}

contract::DaemonReport Node::report(const AgentConnection* agent,
                                    std::vector<std::string> other_problems) const {
  if (server_) other_problems.push_back(server_->problem());
  if (network_) {
    for (std::string& problem : network_->problems()) other_problems.push_back(std::move(problem));
  }
  return executor_report({*runtime_, static_source_, pod_manager_.get(), api_.get(), agent, name_,
                          std::move(other_problems)});
}

}  // namespace minion::executor
