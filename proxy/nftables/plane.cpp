#include "proxy/nftables/plane.h"

#include <cerrno>

#include "common/base/backoff.h"
#include "proxy/nftables/udp_flows.h"

namespace minion::proxy {
namespace {

// nft uses about a kilobyte for each element.
constexpr std::size_t kElementsPerBatch = 4000;

// This keeps the host from being busy with rebuilds if another program changes the table again and
// again.
constexpr Duration kPauseBetweenRebuilds = 1s;

// Load balancers avoid a node whose rules have been stale for longer, as they do with kube-proxy.
constexpr Duration kLongestHealthyFailure = 1min;

// Docker makes DROP the policy of iptables' FORWARD chain, which no other table can overrule. At
// the chain's end our rule overrules only that, and none of the administrator's own.
Task<Result<>> let_services_through(Loop& loop, PodBridges bridges) {
  const std::vector<std::string> to_a_service = {"-m", "connmark", "--mark",
                                                 fmt::format("{0:#x}/{0:#x}", kServiceMark)};
  iptables::Rule accept{"filter", "FORWARD", to_a_service};
  accept.words.insert(accept.words.end(), {"-j", "ACCEPT"});
  const Result<> appended = co_await iptables::append(loop, accept);
  if (!appended) co_return appended;
  for (const std::string& bridge : bridges) {
    const Result<bool> bypassed = co_await iptables::bypass_docker_drop(loop, bridge, to_a_service);
    if (!bypassed) co_return fail(bypassed.error());
  }
  co_return Result<>();
}

}  // namespace

Result<> check_nftables() {
  const Backends one = {{{0xc0000202}, 1}};
  const ServiceRoute route{.backends = one, .outside_backends = Backends(), .affinity = 1s};
  Ruleset sample({});
  std::string script = sample.open();
  for (const Protocol protocol : {Protocol::kTcp, Protocol::kUdp, Protocol::kSctp}) {
    sample.change({{{0xc0000201}, 1}, protocol}, &route);
  }
  const ServiceRoute sharing{
      .backends = one, .address_list = "sample", .sources = SourceRanges{{{0xc0000200}, 24}}};
  sample.change({{{0xc0000201}, 2}, Protocol::kUdp}, &sharing);
  script += sample.take_batch();
  script += sample.activate(usual_pod_bridges());
  Loop loop;
  return run_until_done(loop, nft::check(loop, script));
}

Task<Result<>> remove_nftables_table(Loop& loop) {
  // A kernel that cannot list tables has none.
  const auto found = read_table_contents();
  if (!found || found->chains.empty()) co_return Result<>();
  Task<Result<>> deleting = nft::apply(loop, nft::delete_table(kTableName));
  co_return co_await deleting;
}

NftablesPlane::NftablesPlane(Loop& loop)
    : loop_(loop),
      writer_(loop, {std::string(kTableName)}, [this] { notice_other_writer(); }),
      docker_drops_(loop, [this] { forwarding_due_.notify(); }) {
  forwarding_job_ = Job(loop, maintain_forwarding_rules());
}

void NftablesPlane::apply(RouteChanges changes) {
  for (auto& [frontend, route] : changes) {
    if (frontend.protocol == Protocol::kUdp &&
        may_leave_stale_flows(find_route(frontend), route.get())) {
      flows_to_check_.insert(frontend);
    }
    unwritten_.insert(frontend);
    settled_ = false;
    if (route) {
      routes_[frontend] = std::move(route);
    } else {
      routes_.erase(frontend);
    }
  }
  if (!table_job_.running()) table_job_ = Job(loop_, maintain_table());
  wakeup_.notify();
}

void NftablesPlane::set_pod_bridges(PodBridges bridges) {
  if (bridges == bridges_) return;
  bridges_ = std::move(bridges);
  in_sync_ = false;
  wakeup_.notify();
  forwarding_due_.notify();
}

void NftablesPlane::renew_borrowed_ports() {
  if (!lease_job_.running()) lease_job_ = Job(loop_, write_lease());
}

bool NftablesPlane::healthy() const {
  return serving_ && (!failing_since_ || Clock::now() < *failing_since_ + kLongestHealthyFailure);
}

std::vector<std::string> NftablesPlane::problems() const {
  return active_problems({&table_warning_, &flow_warning_, &forwarding_warning_});
}

const ServiceRoute* NftablesPlane::find_route(const Frontend& frontend) const {
  const auto found = routes_.find(frontend);
  return found != routes_.end() ? found->second.get() : nullptr;
}

Task<> NftablesPlane::maintain_table() {
  Random random = Random::from_entropy();
  Backoff backoff(250ms, 30s);
  for (TimePoint next_rebuild = Clock::now();;) {
    Result<> outcome;
    const bool rebuilding = !in_sync_;
    if (rebuilding) {
      co_await sleep(loop_, next_rebuild - Clock::now());
      outcome = co_await rebuild();
      next_rebuild = Clock::now() + kPauseBetweenRebuilds;
    }
    if (outcome) outcome = co_await write_changes();
    if (!outcome) {
      in_sync_ = false;
      if (!failing_since_) failing_since_ = Clock::now();
      table_warning_.report(
          fmt::format("cannot update the Services' rules: {}; the earlier rules stay, and if "
                      "this lasts, use --proxy-mode=userspace",
                      outcome.error().message));
      co_await sleep(loop_, backoff.next(random));
      continue;
    }
    delete_stale_flows(rebuilding);
    serving_ = settled_ = true;
    failing_since_.reset();
    if (!in_sync_) continue;
    table_warning_.clear();
    backoff.reset();
    co_await wakeup_.wait();
  }
}

Task<Result<>> NftablesPlane::rebuild() {
  in_sync_ = true;
  auto found = read_table_contents();
  if (!found) co_return fail(found.error());
  ruleset_.emplace(std::move(*found));
  unwritten_.clear();
  for (const auto& entry : routes_) unwritten_.insert(unwritten_.end(), entry.first);

  Result<> outcome = co_await commit(ruleset_->open());
  if (outcome) outcome = co_await write_changes();
  if (outcome) outcome = co_await commit(ruleset_->activate(bridges_));
  co_return outcome;
}

Task<Result<>> NftablesPlane::write_changes() {
  while (!unwritten_.empty()) {
    while (!unwritten_.empty() && ruleset_->batch_elements() < kElementsPerBatch) {
      const Frontend frontend = unwritten_.extract(unwritten_.begin()).value();
      ruleset_->change(frontend, find_route(frontend));
    }
    const Result<> outcome = co_await commit(ruleset_->take_batch());
    if (!outcome) co_return outcome;
  }
  co_return Result<>();
}

Task<Result<>> NftablesPlane::commit(std::string script) {
  const auto permit = co_await transaction_.acquire();
  co_return co_await writer_.commit(std::move(script));
}

// A rebuild renews the lease too, and reports why it cannot.
Task<> NftablesPlane::write_lease() {
  const Result<> outcome = co_await commit(renew_lease());
  if (outcome) co_return;
  in_sync_ = false;
  wakeup_.notify();
}

void NftablesPlane::notice_other_writer() {
  if (!in_sync_) return;
  in_sync_ = false;
  table_warning_.report(
      fmt::format("another program has changed the nftables table {}, which is being restored; "
                  "make that program leave it alone",
                  kTableName));
  wakeup_.notify();
}

// After a rebuild the flows of all frontends are checked, since the earlier changes are unknown.
void NftablesPlane::delete_stale_flows(bool of_all_frontends) {
  if (!of_all_frontends && flows_to_check_.empty()) return;
  const auto deleted = delete_udp_flows([&](const UdpFlow& flow) {
    return (of_all_frontends || flows_to_check_.contains(flow.frontend)) &&
           is_stale(flow, find_route(flow.frontend));
  });
  flows_to_check_.clear();
  if (deleted) {
    flow_warning_.clear();
  } else {
    flow_warning_.report(
        fmt::format("UDP flows may stay with backends that have gone: {}; load the kernel module "
                    "nf_conntrack_netlink",
                    deleted.error().message));
  }
}

Task<> NftablesPlane::maintain_forwarding_rules() {
  for (;;) {
    const Result<> outcome = co_await let_services_through(loop_, bridges_);
    // If iptables is not installed, Docker has set no DROP policy, so no rule is needed.
    if (outcome || outcome.error().is_errno(ENOENT)) {
      forwarding_warning_.clear();
    } else {
      forwarding_warning_.report(
          fmt::format("clients outside this host may not reach backends: {}; let iptables' "
                      "DOCKER-USER chain accept connections with the mark {:#x}",
                      outcome.error().message, kServiceMark));
    }
    co_await forwarding_due_.wait_at_most(loop_, 30s);
  }
}

}  // namespace minion::proxy
