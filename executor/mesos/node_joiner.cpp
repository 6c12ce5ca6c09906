#include "executor/mesos/node_joiner.h"

#include "common/http/url.h"

namespace minion::executor {

void NodeJoiner::try_to_join() {
  if (node_.pod_manager() != nullptr) return;
  const auto joined = join();
  joined ? warning_.clear() : warning_.report(joined.error().message);
}

// It also succeeds if it must wait for a task or for certificates.
Result<> NodeJoiner::join() {
  const NodeOptions& options = node_.options().node;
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
  node_.take_identity(*identity, std::move(*config));
  return {};
}

// Returns the path of the node's kubeconfig, or an empty string until there is one.
std::string NodeJoiner::request_certificates(const std::string& name) {
  if (!certificates_) {
    certificates_.emplace(
        node_.dependencies().loop, node_.instance().credentials_dir(), name,
        CertificateManager::Handlers{.send =
                                         [this](const auto& data) {
                                           agent_.send_message(
                                               AgentConnection::Topic::kCertificates, data);
                                         },
                                     .changed = [this] { node_.sync_soon(); }});
  }
  if (!certificates_->expiry()) return "";
  node_.offer_serving_certificate(certificates_->serving_file());
  return certificates_->kubeconfig_file();
}

std::optional<contract::NodeIdentity> NodeJoiner::identity_from_tasks() const {
  const std::string& given_ip = node_.options().node.node_ip;
  for (const auto& [id, record] : task_store_.records()) {
    if (!record.placement || record.placement->node_name.empty()) continue;
    return contract::NodeIdentity{record.placement->node_name,
                                  given_ip.empty() ? record.placement->node_ip : given_ip,
                                  agent_ports_};
  }
  return std::nullopt;
}

// For when every file that held the name is damaged.
std::optional<contract::NodeIdentity> NodeJoiner::identity_from_agent() const {
  if (agent_hostname_.empty()) return std::nullopt;
  const std::string& given_ip = node_.options().node.node_ip;
  const auto endpoint = http::parse_host_port(agent_.self().agent_endpoint);
  return contract::NodeIdentity{contract::node_name_for(agent_hostname_),
                                given_ip.empty() && endpoint ? endpoint->host : given_ip,
                                agent_ports_};
}

void NodeJoiner::agent_subscribed(const mesos::to_executor::Subscribed& subscribed) {
  agent_hostname_ = subscribed.agent_hostname;
  agent_ports_ = subscribed.agent_ports;
  // A node file that was made anew from the tasks, before the agent answered, lacks the ports.
  const std::string& root_dir = node_.options().node.root_dir;
  auto identity = contract::read_node_file(root_dir).value_or(std::nullopt);
  if (!identity || identity->mesos_ports) return;
  identity->mesos_ports = agent_ports_;
  if (const auto written = write_node_file(root_dir, *identity); !written) {
    log::warning("{}", written.error().message);
  }
}

void NodeJoiner::message_received(const std::string& data) {
  if (certificates_) certificates_->receive(data);
}

}  // namespace minion::executor
