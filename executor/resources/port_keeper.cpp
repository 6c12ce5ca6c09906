#include "executor/resources/port_keeper.h"

namespace minion::executor {
namespace {

constexpr Duration kClaimsPollInterval = 1s;
constexpr Duration kClaimsPollIntervalWhenLeaving = 100ms;
// The proxy may be dead, or cut off from the API server. Its rules then lapse by themselves.
constexpr Duration kLongestWaitForProxy = 4s;

}  // namespace

PortKeeper::PortKeeper(Node& node, const TaskStore& task_store)
    : node_(node),
      task_store_(task_store),
      root_dir_(node.options().node.root_dir),
      random_(node.dependencies().loop.make_random()),
      task_ports_(root_dir_, task_store.records()),
      claims_(contract::read_node_port_claims(root_dir_)),
      granted_(contract::read_granted_ports(root_dir_)),
      next_poll_(node.dependencies().loop) {
  next_poll_.after(kClaimsPollInterval, [this] { poll(); });
}

PortFacts PortKeeper::facts_of_mesos(const Holdings& holdings) const {
  return {.of_agent = of_agent_,
          .of_executor = of_executor_.value_or(mesos::PortSet()),
          .extensions = holdings.ports(),
          .of_revision = of_revision_};
}

// A port that a pod's task holds is lacking too, since that pod is using it.
contract::Ports PortKeeper::what_revision_lacks(const Holdings& holdings) const {
  return plan_ports(facts_of_mesos(holdings)).missing;
}

void PortKeeper::update(const Holdings& holdings, bool leaving) {
  task_ports_.update(task_store_.records());
  if (!of_executor_ && !leaving) return;
  if (!of_agent_) read_agents_ports();
  follow_static_pods();
  const TimePoint now = node_.dependencies().loop.now();
  leaving_since_ = leaving ? std::optional(leaving_since_.value_or(now)) : std::nullopt;

  PortFacts facts = facts_of_mesos(holdings);
  facts.of_pod_tasks = task_ports_.held();
  facts.of_pods = task_ports_.used();
  facts.of_pods.insert(of_static_pods_.begin(), of_static_pods_.end());
  if (!leaving || now < *leaving_since_ + kLongestWaitForProxy) facts.proxy = claims_;
  facts.all_pods_known = node_.static_source().complete();
  facts.leaving = leaving;
  PortPlan plan = plan_ports(facts);

  grant(std::move(plan.granted));
  surplus_ = std::move(plan.surplus);
  std::erase_if(tokens_, [&](const auto& entry) { return !plan.missing.contains(entry.first); });
  for (const int port : plan.missing) {
    if (!tokens_.contains(port)) tokens_[port] = contract::new_extension_token(random_);
  }
}

std::vector<contract::ExtensionRequest> PortKeeper::requests() const {
  std::vector<contract::ExtensionRequest> all;
  all.reserve(tokens_.size());
  for (const auto& [port, token] : tokens_) all.push_back({{.token = token, .port = port}});
  return all;
}

void PortKeeper::read_agents_ports() {
  const auto identity = contract::read_node_file(root_dir_).value_or(std::nullopt);
  if (!identity || !identity->mesos_ports) return;
  if (auto ranges = contract::PortRanges::parse(*identity->mesos_ports)) of_agent_ = *ranges;
}

void PortKeeper::follow_static_pods() {
  if (manifests_ == node_.static_source().manifests()) return;
  manifests_ = node_.static_source().manifests();
  of_static_pods_.clear();
  for (const auto& manifest : manifests_) {
    for (const kube::ContainerPort& port : fixed_host_ports(manifest->pod())) {
      of_static_pods_.insert(port.host_port);
    }
  }
}

void PortKeeper::grant(contract::Ports ports) {
  if (ports != granted_) {
    if (const Result<> written = contract::write_granted_ports(root_dir_, ports); !written) {
      return granting_.report(written.error().message);
    }
    granted_ = std::move(ports);
  }
  granting_.clear();
}

void PortKeeper::poll() {
  const auto claims = std::exchange(claims_, contract::read_node_port_claims(root_dir_));
  const bool grants_lost = !granted_.empty() && granted_ != contract::read_granted_ports(root_dir_);
  if (grants_lost) granted_.clear();
  const bool waits_for_proxy =
      leaving_since_ && !claims_.served.empty() &&
      node_.dependencies().loop.now() < *leaving_since_ + 2 * kLongestWaitForProxy;
  if (claims_ != claims || grants_lost || granting_.active() || waits_for_proxy) node_.sync_soon();
  next_poll_.at_next(waits_for_proxy ? kClaimsPollIntervalWhenLeaving : kClaimsPollInterval,
                     [this] { poll(); });
}

}  // namespace minion::executor
