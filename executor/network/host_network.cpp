#include "executor/network/host_network.h"

#include <algorithm>

#include "common/contract/pod_network.h"
#include "executor/network/cni_network.h"
#include "executor/network/flat_network.h"
#include "network/cni/config.h"
#include "network/policy/enforcer.h"

namespace minion::executor {
namespace {

constexpr int kRangeVersion = 1;
constexpr Duration kBetweenCniChecks = 5s;

network::LocalPod as_policies_see(const kube::Pod& pod, Ipv4 address) {
  network::LocalPod local{pod.meta.uid, pod.meta.ns, pod.meta.labels, {}, address};
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    std::ranges::copy_if(container.ports, std::back_inserter(local.ports),
                         [](const kube::ContainerPort& port) { return !port.name.empty(); });
  }
  return local;
}

// The API server lets a pod name one host port twice only if it means the same by both.
Result<std::vector<network::HostPort>> host_ports_of(const PodNetwork::Attachment& attachment) {
  std::vector<network::HostPort> ports;
  for (const kube::ContainerPort& given : attachment.ports) {
    const auto port = network::to_host_port(given);
    if (!port) return fail(port.error());
    const auto is_same = [&](const network::HostPort& other) {
      return other.ip_protocol == port->ip_protocol && other.host == port->host;
    };
    if (std::ranges::none_of(ports, is_same)) ports.push_back(*port);
  }
  return ports;
}

class HostNetwork final : public PodNetwork {
 public:
  HostNetwork(Loop& loop, NetworkOptions options, Instance instance,
              const std::vector<network::PodLink>& links)
      : loop_(loop),
        options_(std::move(options)),
        instance_(std::move(instance)),
        directory_(instance_.host_dir + "/network"),
        flat_(loop, directory_ + "/ports", links),
        cni_(loop, directory_ + "/cni", options_, instance_) {}

  void join(Membership membership) override;
  Task<Result<std::string>> prepare() override;
  Task<SandboxResult> attach(Attachment attachment) override;
  Task<Result<>> detach(ContainerId sandbox, std::string network_namespace) override;
  std::string address_of(const ContainerId& sandbox) const override;
  void update(const std::vector<std::shared_ptr<const kube::Pod>>& pods,
              const ContainerIndex& containers, bool complete) override;
  std::vector<kube::Condition> conditions() const override;
  contract::NetworkReport report() const override;

 private:
  bool is_flat() const { return contract::is_flat(options_.name); }
  bool attaches_to_flat_network() const;
  std::string why_policies_fail() const;
  std::optional<Subnet> read_last_range() const;
  void mesh_changed();
  Task<> check_cni_config();
  kube::Condition network_condition() const;

  Loop& loop_;
  const NetworkOptions options_;
  const Instance instance_;
  const std::string directory_;
  Membership membership_;
  Result<Ipv4> node_ip_;
  std::optional<Subnet> last_range_;
  std::set<Ipv4> addresses_from_runtime_;
  FlatNetwork flat_;
  CniNetwork cni_;
  std::optional<network::Mesh> mesh_;
  std::optional<network::PolicyEnforcer> policies_;
  std::string cni_problem_;
  Job cni_job_;
};

void HostNetwork::join(Membership membership) {
  membership_ = std::move(membership);
  const contract::NodeIdentity& node = membership_.node;
  if (const auto ip = Ipv4::parse(node.ip)) {
    node_ip_ = *ip;
  } else {
    node_ip_ = fail("the node's address {} is not IPv4; choose another --pod-network", node.ip);
  }
  if (options_.name == contract::kCniNetwork) cni_job_ = Job(loop_, check_cni_config());
  if (membership_.api == nullptr) return;
  // Without Mesos no scheduler changes the mode, so a node joins only if its own pods need it.
  if (node_ip_ && (is_flat() || instance_.under_mesos() || !flat_.is_empty())) {
    last_range_ = read_last_range();
    mesh_.emplace(*membership_.api,
                  network::Mesh::Self{node.name, *node_ip_, network::role_of(options_.name),
                                      options_.tunnel_port, last_range_},
                  [this] { mesh_changed(); });
  }
  if (options_.name == contract::kCniNetwork && options_.cni_enforces_policies) return;
  policies_.emplace(*membership_.api, *membership_.events,
                    network::PolicyEnforcer::Settings{
                        .enforces = is_flat() && options_.enforces_policies,
                        .shortcoming = [this] { return why_policies_fail(); },
                        .checkpoint = directory_ + "/policies.json",
                        .owns_tables = [this] { return mesh_ && mesh_->has_lock(); }},
                    membership_.status_changed);
}

Task<> HostNetwork::check_cni_config() {
  for (;;) {
    const Result<Json> config = network::cni::load_config(options_.cni_conf_dir);
    const std::string problem = config ? "" : "no CNI network is ready: " + config.error().message;
    if (std::exchange(cni_problem_, problem) != problem) membership_.status_changed();
    co_await sleep(loop_, kBetweenCniChecks);
  }
}

std::string HostNetwork::why_policies_fail() const {
  if (options_.name == contract::kCniNetwork) {
    return "Minion does not enforce it on a CNI network; if the plugins do, say so with "
           "--cni-enforces-policies";
  }
  if (!is_flat()) {
    return fmt::format("it is not enforced with --pod-network={}; use overlay", options_.name);
  }
  if (!options_.enforces_policies) return "it is not enforced, since --network-policy is false";
  if (mesh_ && mesh_->has_userspace_proxy()) {
    return "the proxy's userspace mode hides the clients of Services from it; use "
           "--proxy-mode=nftables";
  }
  return "";
}

std::optional<Subnet> HostNetwork::read_last_range() const {
  const Json saved = read_file(directory_ + "/range.json").and_then(Json::parse).value_or(Json());
  if (saved["node"].text() != membership_.node.name) return std::nullopt;
  return Subnet::parse(saved["range"].string());
}

void HostNetwork::mesh_changed() {
  const Result<network::Mesh::Home>& home = mesh_->home();
  if (home) flat_.set_home(*home, *node_ip_, membership_.address_lost);
  if (home && is_flat() && std::exchange(last_range_, home->range) != home->range) {
    const Json saved = Json::object({{"version", kRangeVersion},
                                     {"node", membership_.node.name},
                                     {"range", home->range.str()}});
    const Result<> written = make_directories(directory_).and_then([&] {
      return replace_file(directory_ + "/range.json", saved.dump());
    });
    if (!written) log::warning("{}", written.error().message);
  }
  if (policies_) policies_->review();
  membership_.status_changed();
}

// The proxy of the first release's routed network reaches a pod only at the pod's own address. So
// while one runs, even a node that is told to use the bridge gives its pods routed addresses.
bool HostNetwork::attaches_to_flat_network() const {
  return is_flat() || (options_.name == contract::kBridgeNetwork && mesh_ && mesh_->home() &&
                       mesh_->has_routed_peer_of_first_release());
}

Task<Result<std::string>> HostNetwork::prepare() {
  if (options_.name == contract::kCniNetwork) co_return "";
  if (is_flat() && !node_ip_) co_return fail(node_ip_.error(), "--pod-network={}", options_.name);
  // A new Node gets its range in a moment, and its first pods should not report a failure for that.
  const TimePoint deadline = loop_.now() + (is_flat() ? 15s : 2s);
  while (mesh_ && !mesh_->home() && !mesh_->is_settled() && loop_.now() < deadline) {
    co_await sleep(loop_, 20ms);
  }
  if (!attaches_to_flat_network()) co_return options_.name;
  if (!mesh_->home()) co_return fail(mesh_->home().error(), "--pod-network={}", options_.name);
  co_return "";
}

Task<SandboxResult> HostNetwork::attach(Attachment attachment) {
  auto ports = host_ports_of(attachment);
  if (!ports) co_return tl::unexpected(SandboxError{ports.error()});
  if (options_.name == contract::kCniNetwork) {
    co_return co_await cni_.attach(std::move(attachment), std::move(*ports));
  }
  if (!mesh_ || !mesh_->home())
    co_return tl::unexpected(SandboxError{{"the node has left the flat network"}});
  const FlatNetwork::Admit admit = [this, pod = attachment.pod](Ipv4 address) {
    return policies_->admit(as_policies_see(*pod, address));
  };
  co_return co_await flat_.attach(std::move(attachment), std::move(*ports), addresses_from_runtime_,
                                  admit);
}

Task<Result<>> HostNetwork::detach(ContainerId sandbox, std::string network_namespace) {
  const Result<> detached = co_await flat_.detach(sandbox);
  if (!detached) co_return detached;
  co_return co_await cni_.detach(std::move(sandbox), std::move(network_namespace));
}

std::string HostNetwork::address_of(const ContainerId& sandbox) const {
  std::optional<Ipv4> address = flat_.address_of(sandbox);
  if (!address) address = cni_.address_of(sandbox);
  return address ? address->str() : "";
}

void HostNetwork::update(const std::vector<std::shared_ptr<const kube::Pod>>& pods,
                         const ContainerIndex& containers, bool complete) {
  addresses_from_runtime_.clear();
  std::vector<network::LocalPod> local;
  for (const auto& pod : pods) {
    if (pod->spec.host_network) continue;
    std::optional<Ipv4> address;
    for (const Container& container : containers.of(pod->meta.uid)) {
      if (!container.identity.is_sandbox()) continue;
      const auto given = Ipv4::parse(container.ip);
      if (given) addresses_from_runtime_.insert(*given);
      if (const auto own = given ? given : Ipv4::parse(address_of(container.id))) address = own;
    }
    local.push_back(as_policies_see(*pod, address.value_or(Ipv4())));
  }
  if (policies_) policies_->set_pods(std::move(local), complete);
  cni_.collect_garbage(containers);
}

kube::Condition HostNetwork::network_condition() const {
  const auto unready = [](const char* reason, std::string message) {
    return kube::Condition{contract::kPodNetworkCondition, false, reason, std::move(message)};
  };
  if (is_flat() && !node_ip_)
    return unready(contract::kNetworkSetupFailed, node_ip_.error().message);
  if (!cni_problem_.empty()) return unready(contract::kNetworkSetupFailed, cni_problem_);
  if (mesh_ && !mesh_->setup_problem().empty()) {
    const bool has_no_addresses = is_flat() && !mesh_->home();
    return unready(has_no_addresses ? contract::kNetworkSetupFailed : contract::kPeersUnreachable,
                   mesh_->setup_problem());
  }
  if (mesh_ && !mesh_->route_problem().empty()) {
    return unready(contract::kPeersUnreachable, mesh_->route_problem());
  }
  if (mesh_ && !mesh_->peers_problem().empty()) {
    return unready(contract::kPeersUnreachable, mesh_->peers_problem());
  }
  return {contract::kPodNetworkCondition, true, "Ready",
          fmt::format("the pod network {} is ready", options_.name)};
}

std::vector<kube::Condition> HostNetwork::conditions() const {
  std::vector<kube::Condition> all;
  if (!mesh_ || mesh_->is_conclusive()) all.push_back(network_condition());
  const std::optional<std::string> problem = policies_ ? policies_->problem() : "";
  if (problem == "") {
    all.push_back({contract::kPolicyCondition, true, "Enforced",
                   "no NetworkPolicy that selects a pod here goes unenforced"});
  } else if (problem) {
    all.push_back(
        {contract::kPolicyCondition, false, std::string(network::kNotEnforced), *problem});
  }
  return all;
}

contract::NetworkReport HostNetwork::report() const {
  contract::NetworkReport report{.mode = options_.name};
  if (is_flat() && !node_ip_) report.problems.push_back(node_ip_.error().message);
  if (mesh_) mesh_->add_to(report);
  report.problems.push_back(flat_.problem());
  report.problems.push_back(cni_problem_);
  if (policies_) {
    const std::string policy = policies_->policy_with_problem();
    report.problems.push_back(policies_->problem().value_or("") +
                              (policy.empty() ? "" : " (" + policy + ")"));
  }
  std::erase(report.problems, "");
  return report;
}

}  // namespace

Result<std::unique_ptr<PodNetwork>> open_host_network(Loop& loop, NetworkOptions options,
                                                      Instance instance) {
  // A pod whose link was overlooked would be restarted.
  const auto links = network::list_pod_links();
  if (!links) return fail(links.error());
  return std::make_unique<HostNetwork>(loop, std::move(options), std::move(instance), *links);
}

}  // namespace minion::executor
