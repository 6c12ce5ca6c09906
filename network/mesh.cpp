#include "network/mesh.h"

#include <algorithm>
#include <cerrno>

#include "common/base/background.h"
#include "common/base/backoff.h"
#include "common/base/strings.h"
#include "common/net/iptables.h"
#include "common/net/port_lock.h"
#include "network/firewall/mesh_rules.h"

namespace minion::network {
namespace {

// Nothing tells the mesh when another program flushes its routes, or its rules in iptables.
constexpr Duration kBetweenRepairs = 15s;
constexpr Duration kBetweenForwardingRepairs = 30s;
constexpr Duration kBetweenTries = 1s;
// A new Node may wait this long for its range, and a new minion for the last one to end.
constexpr Duration kPatience = 15s;

// Docker makes DROP the policy of this chain, which no other table can overrule. At the chain's end
// these overrule only that, and none of the administrator's own rules.
std::vector<iptables::Rule> forwarding_rules() {
  return {{"filter", "FORWARD", {"-i", "minion+", "-j", "ACCEPT"}},
          {"filter", "FORWARD", {"-o", "minion+", "-j", "ACCEPT"}}};
}

std::string describe_unreachable(const std::vector<PeerRoute>& peers, Port tunnel_port) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(peers.size(), kMostNamed); ++i) {
    names.push_back(fmt::format("{} ({})", peers[i].name, peers[i].host));
  }
  const bool by_tunnel = std::ranges::count(peers, Path::kTunnel, &PeerRoute::path) > 0;
  return fmt::format(
      "the pod network does not reach {}{}; {}, and let the hosts answer pings from pod addresses",
      join(names, ", "), peers.size() > kMostNamed ? " and other nodes" : "",
      by_tunnel ? fmt::format("open the tunnel's port {}/UDP between the hosts", tunnel_port)
                : "have the link carry pod addresses");
}

bool is_cut_off(const kube::Informer<Peer>& informer) {
  return !informer.synced() && !informer.problem().empty();
}

}  // namespace

Mesh::Mesh(kube::Client& client, Self self, Callback on_change)
    : client_(client),
      loop_(client.loop()),
      self_(std::move(self)),
      on_change_(std::move(on_change)),
      firewall_(loop_, kMeshTable,
                [this] {
                  forwarding_due_ = {};
                  changed_.notify();
                }),
      host_job_(loop_, maintain_host()),
      checks_job_(loop_, check_peers()) {
  follow(nodes_, "/api/v1/nodes", decode_node_peer);
  if (self_.role == Role::kOverlay || self_.role == Role::kGateway) {
    follow(gateways_, gateway_leases_path(), decode_gateway_peer);
  }
}

void Mesh::follow(std::optional<kube::Informer<Peer>>& informer, std::string path,
                  Peer (*decode)(JsonView)) {
  informer.emplace(
      client_, kube::Query{.path = std::move(path)}, decode,
      [this](const auto& before, const auto& after) {
        if (!before || !after || *before != *after) changed_.notify();
      },
      [this] { changed_.notify(); });
}

bool Mesh::is_settled() const {
  return failing_since_ ? loop_.now() >= *failing_since_ + kPatience : synced_once_;
}

bool Mesh::has_routed_peer_of_first_release() const {
  return std::ranges::any_of(nodes_->objects(), [](const auto& entry) {
    return entry.second->role == Role::kRouted && !entry.second->reports;
  });
}

void Mesh::add_to(contract::NetworkReport& report) const {
  if (home_) {
    report.range = home_->range.str();
    report.mtu = home_->mtu;
  }
  report.peers = peer_count_;
  report.direct_peers = direct_count_;
  std::vector<std::string> problems = {setup_problem(), route_warning_.problem(), peers_problem()};
  if (is_flat(self_.role) && !nodes_->problem().empty()) {
    problems.push_back("the pod network cannot follow the Nodes: " + nodes_->problem());
  } else if (gateways_ && !gateways_->problem().empty()) {
    problems.push_back("the pod network cannot follow the gateways: " + gateways_->problem());
  }
  std::erase(problems, "");
  report.problems.insert(report.problems.end(), problems.begin(), problems.end());
}

Task<> Mesh::maintain_host() {
  for (;;) {
    const TimePoint begun = loop_.now();
    // With an incomplete list, it would remove working routes that an earlier process left.
    const auto is_known = [](const auto& each) {
      return !each || each->synced() || is_cut_off(*each);
    };
    if (is_known(nodes_) && is_known(gateways_)) {
      const Result<> synced = co_await sync_host();
      synced_once_ = true;
      if (synced) {
        failing_since_.reset();
        setup_warning_.clear();
      } else {
        failing_since_ = failing_since_.value_or(begun);
        if (!home_) home_ = fail(synced.error());
        if (is_settled()) setup_warning_.report(synced.error().message);
      }
      review_checks();
      on_change_();
    }
    // Gathers a burst of new nodes.
    co_await sleep(loop_, next_pass_time(begun, loop_.now()) - loop_.now());
    const Duration rest = synced_once_ && !failing_since_ ? kBetweenRepairs : kBetweenTries;
    co_await changed_.wait_at_most(loop_, rest);
  }
}

// A host whose pods are on another network takes part only during a change of mode.
bool Mesh::is_wanted(const HostSurvey& survey) const {
  return is_flat(self_.role) || self_.role == Role::kGateway || survey.has_pod_links ||
         std::ranges::any_of(nodes_->objects(), [&](const auto& entry) {
           return is_flat(entry.second->role) && entry.first != self_.name;
         });
}

Task<Result<>> Mesh::sync_host() {
  auto surveying =
      compute_in_background<HostSurvey>(loop_, [ip = self_.ip] { return survey_host(ip); });
  const Result<HostSurvey> survey = co_await surveying;
  const bool is_visitor = !is_flat(self_.role) && self_.role != Role::kGateway;
  if (!survey) co_return is_visitor && !is_wanted({}) ? Result<>() : fail(survey.error());
  has_userspace_proxy_ = survey->has_userspace_proxy;
  if (is_visitor && !nodes_->synced()) co_return Result<>();
  if (!is_wanted(*survey)) co_return co_await leave(*survey);
  if (const Result<> locked = take_lock(); !locked) {
    // Whoever has the lock takes this host into the network too.
    co_return is_visitor&& locked.error().is_errno(EADDRINUSE) ? Result<>() : locked;
  }
  if (!nodes_->synced()) co_return co_await start_in_last_range(*survey);
  co_return co_await join(*survey);
}

Result<> Mesh::take_lock() {
  if (lock_) return {};
  Result<Fd> lock = try_port_lock(kPodNetworkLock);
  if (!lock) return fail(lock.error());
  lock_ = std::move(*lock);
  if (lock_) return {};
  return fail(Error{
      .message = fmt::format("another minion or a gateway keeps this host's pod network, and there "
                             "can be only one; `ss -ulpn src {}` names it",
                             kPodNetworkLock),
      .code = errno_code(EADDRINUSE)});
}

HostPlan Mesh::plan_host(const Subnet& own_range, const HostSurvey& survey) const {
  HostPlan plan{.own_range = own_range,
                .underlay = survey.underlay,
                .forwards = self_.role != Role::kGateway};
  if (self_.role != Role::kRouted) plan.tunnel_port = self_.tunnel_port;
  return plan;
}

Task<Result<>> Mesh::join(HostSurvey survey) {
  std::vector<const Peer*> peers;
  for (const auto* informer : {&nodes_, &gateways_}) {
    if (!*informer) continue;
    for (const auto& entry : (*informer)->objects()) peers.push_back(entry.second.get());
  }
  RoutePlan planned = plan_routes(self_.name, self_.role, survey.underlay, peers);
  if (!planned.own_range) co_return fail(planned.own_range.error());
  if (!pinger_) {
    auto pinger = Pinger::open(loop_, [this](Ipv4 target, bool sent_directly) {
      checks_.answered(target, sent_directly, loop_.now());
      if (!conclusive_ || peers_warning_.active() || sent_directly) checks_due_.notify();
    });
    if (!pinger) co_return fail(pinger.error());
    pinger_ = std::move(*pinger);
  }
  checks_.set_peers(planned.routes, survey.direct_routes, loop_.now());
  checks_.choose_paths(planned.routes);
  cut_off_ = planned.cut_off;
  peer_count_ = static_cast<int>(planned.routes.size());
  direct_count_ = static_cast<int>(std::ranges::count_if(
      planned.routes, [](const auto& entry) { return entry.second.path == Path::kDirect; }));

  HostPlan plan = plan_host(*planned.own_range, survey);
  plan.routes = std::move(planned.routes);
  const Result<> applied = co_await apply(std::move(plan), std::move(planned.problems));
  checks_due_.notify();
  co_return applied;
}

// Rules that are there already are kept, since they know the peers.
Task<Result<>> Mesh::start_in_last_range(HostSurvey survey) {
  const auto range = self_.last_range ? self_.last_range : survey.range_of_routed_bridge;
  if (!range) co_return fail("the pod network cannot follow the Nodes: {}", nodes_->problem());
  HostPlan plan = plan_host(*range, survey);
  const std::vector<std::string> no_problems;
  if (!survey.is_set_up) co_return co_await apply(std::move(plan), no_problems);
  home_ = Home{plan.own_range, plan.pod_mtu()};
  co_return Result<>();
}

Task<Result<>> Mesh::leave(HostSurvey survey) {
  home_ = fail("no other node has a flat network");
  checks_ = {};
  peer_count_ = direct_count_ = 0;
  route_warning_.clear();
  if (!survey.is_set_up || !take_lock()) co_return Result<>();
  log::info("leaving the flat network, which no node uses any more");
  const std::vector<IptablesChain> chains = mesh_rules({}).iptables;
  co_await firewall_.remove(chains);
  for (const iptables::Rule& rule : forwarding_rules()) {
    std::ignore = co_await iptables::remove(loop_, rule);
  }
  forwarding_due_ = {};
  auto clearing = in_background(loop_, clear_host);
  const Result<> cleared = co_await clearing;
  lock_.reset();
  co_return cleared;
}

// The rules come first, so that the tunnel is never open to strangers.
Task<Result<>> Mesh::apply(HostPlan plan, std::vector<std::string> problems) {
  Result<> outcome = co_await firewall_.write(mesh_rules(plan));
  if (outcome && plan.forwards) outcome = co_await let_pods_through();
  if (!outcome) co_return outcome;
  const Home home{plan.own_range, plan.pod_mtu()};
  auto writing = compute_in_background<std::string>(
      loop_, [plan = std::move(plan)] { return write_host(plan); });
  const Result<std::string> route_problem = co_await writing;
  if (!route_problem) co_return fail(route_problem.error());
  if (!route_problem->empty()) problems.push_back(*route_problem);
  problems.empty() ? route_warning_.clear() : route_warning_.report(problems.front());
  if (home_ != home)
    log::info("this host has {} on the pod network, with the MTU {}", home.range, home.mtu);
  home_ = home;
  co_return Result<>();
}

Task<Result<>> Mesh::let_pods_through() {
  if (loop_.now() < forwarding_due_) co_return Result<>();
  for (const iptables::Rule& rule : forwarding_rules()) {
    const Result<> appended = co_await iptables::append(loop_, rule);
    // If iptables is not installed, Docker has set no DROP policy, so no rule is needed.
    if (appended || appended.error().is_errno(ENOENT)) continue;
    co_return fail(appended.error(), "cannot let pods' traffic through iptables' FORWARD chain");
  }
  forwarding_due_ = loop_.now() + kBetweenForwardingRepairs;
  co_return Result<>();
}

Task<> Mesh::check_peers() {
  for (TimePoint next_round;;) {
    if (home_ && pinger_ && loop_.now() >= next_round) {
      // Routed nodes have no route to a gateway's address.
      const Ipv4 source = self_.role == Role::kGateway ? Ipv4() : own_address_in(home_->range);
      const std::vector<Ping> pings = checks_.take_due(loop_.now());
      for (const Ping& ping : pings) pinger_->send(ping, source);
      if (!pings.empty()) next_round = loop_.now() + PeerChecks::kRetryInterval;
    }
    review_checks();
    const TimePoint due = home_ ? std::max(next_round, checks_.next_due()) : TimePoint::max();
    co_await checks_due_.wait_at_most(loop_, std::min<Duration>(due - loop_.now(), 1h));
  }
}

void Mesh::review_checks() {
  if (checks_.take_path_change()) changed_.notify();
  const std::vector<PeerRoute> unreachable = checks_.unreachable();
  const std::string problem =
      unreachable.empty() ? "" : describe_unreachable(unreachable, self_.tunnel_port);
  const bool conclusive = conclusive_ || (is_settled() && (!home_ || checks_.is_conclusive()));
  if (problem == peers_problem() && conclusive == conclusive_) return;
  problem.empty() ? peers_warning_.clear() : peers_warning_.report(problem);
  conclusive_ = conclusive;
  on_change_();
}

}  // namespace minion::network
