#include "scheduler/core/network/range_allocator.h"

#include <algorithm>

#include "scheduler/core/network/range_set.h"

namespace minion::scheduler {
namespace {

// A controller manager that allocates does so within milliseconds of seeing a Node. It also lifts
// this taint from each new Node, which shows that it runs.
constexpr std::string_view kNotReadyTaint = "node.kubernetes.io/not-ready";
constexpr Duration kWaitForPodCidr = 2s;
constexpr Duration kWaitForLikelyPodCidr = 10s;
// The taint stays while the controller manager is down, or while the Node is not Ready.
constexpr Duration kLongestWaitForTaint = 15s;

// The API server gives up on a write after this time.
constexpr Duration kLongestWrite = 1min;

}  // namespace

// What one run has found so far.
struct RangeAllocator::Survey {
  RangeSet taken;
  std::set<std::string_view> served;       // The Nodes that need no new range.
  std::map<Ipv4, std::string_view> hosts;  // The agents' addresses, with their host names.
  bool any_pod_cidr = false;
  bool any_annotation = false;
};

void RangeAllocator::node_changed(const NodePointer& before, const NodePointer& after) {
  if (!before || !after || before->pod_cidr != after->pod_cidr ||
      before->allocated_range != after->allocated_range ||
      cache_.is_ours(*before) != cache_.is_ours(*after) ||
      (waits_.contains(after->meta.name) && before->taints != after->taints)) {
    next_run_ = TimePoint::min();
  }
}

std::optional<Subnet> RangeAllocator::range_for(const std::string& node_name) const {
  const Grant* grant = find_in(grants_, node_name);
  return grant != nullptr ? std::optional(grant->range) : std::nullopt;
}

void RangeAllocator::run(bool newly_polled) {
  if (!newly_polled && context_.now() < next_run_) return;
  next_run_ = TimePoint::max();
  Survey survey;
  for (const auto& [id, agent] : agents_) {
    if (const auto ip = Ipv4::parse(agent.info().ip)) survey.hosts[*ip] = agent.info().hostname;
  }
  keep_ranges_in_use(survey);
  keep_unwritten_grants(survey);
  return_to_pod_cidrs(survey);
  if (context_.settings().pod_network == contract::kOverlayNetwork) allocate(survey);
  find_problems(survey);
}

// Of two Nodes whose ranges overlap, one that is not ours keeps its range, since that cannot be
// changed here. Next comes one that is known to have had the range before, and then the older.
void RangeAllocator::keep_ranges_in_use(Survey& survey) {
  using Rank = std::tuple<bool, bool, WallTime, std::string_view>;
  std::vector<std::pair<Rank, const Node*>> ranked;
  for (const auto& [name, node] : cache_.nodes()) {
    const bool is_ours = cache_.is_ours(*node);
    survey.any_pod_cidr = survey.any_pod_cidr || node->pod_cidr;
    survey.any_annotation = survey.any_annotation || (is_ours && node->allocated_range);
    if (!node->pod_range()) continue;
    const bool had_it = node->allocated_range && node->allocated_range == range_for(name);
    ranked.emplace_back(Rank(is_ours, !had_it, node->meta.created, name), node.get());
  }
  std::ranges::sort(ranked);
  for (const auto& [rank, node] : ranked) {
    const std::string& name = node->meta.name;
    if (!std::get<0>(rank)) {
      survey.taken.add(*node->pod_range());
    } else if (!node->allocated_range) {
      // A write that is on its way fails, since the Node has changed.
      const Grant* grant = find_in(grants_, name);
      if ((grant != nullptr && grant->was_written) || !survey.taken.add(*node->pod_cidr)) continue;
      grants_.erase(name);
      survey.served.insert(name);
    } else if (may_keep_annotation(*node, survey) && survey.taken.add(*node->allocated_range)) {
      grants_[name] = {.range = *node->allocated_range, .was_written = true};
      survey.served.insert(name);
    } else if (range_for(name) == node->allocated_range) {
      grants_.erase(name);
    }
  }
}

// A range that would not be chosen now is given up as soon as no pod can have an address in it.
bool RangeAllocator::may_keep_annotation(const Node& node, const Survey& survey) const {
  const Subnet& range = *node.allocated_range;
  return may_run_minion(node.meta.name) ||
         (context_.settings().cluster_cidr.overlaps(range) && !address_in(range, survey));
}

void RangeAllocator::keep_unwritten_grants(Survey& survey) {
  for (auto each = grants_.begin(); each != grants_.end();) {
    auto& [name, grant] = *each;
    const TrackedAgent* agent = agents_.find_by_node(name);
    const bool is_shown = survey.served.contains(name);
    if (!is_shown && agent != nullptr) grant.may_land_until = context_.now() + kLongestWrite;
    if (is_shown || (context_.now() < grant.may_land_until && survey.taken.add(grant.range))) {
      if (agent != nullptr) survey.served.insert(agent->node_name());
      ++each;
    } else {
      each = grants_.erase(each);
    }
  }
}

void RangeAllocator::return_to_pod_cidrs(Survey& survey) {
  for (const auto& [name, node] : cache_.nodes()) {
    if (!node->pod_cidr) continue;
    const bool needs_range = !survey.served.contains(name);
    const bool may_return = needs_range || (grants_.contains(name) && !may_run_minion(name));
    if (!may_return || !survey.taken.add(*node->pod_cidr)) continue;
    grants_.erase(name);
    survey.served.insert(name);
  }
}

void RangeAllocator::allocate(Survey& survey) {
  const bool none_will_come = survey.any_annotation && !survey.any_pod_cidr;
  const auto waits_before = std::exchange(waits_, {});
  unserved_.clear();
  for (const auto& [id, agent] : agents_) {
    const std::string& name = agent.node_name();
    if (name.empty() || survey.served.contains(name)) continue;
    const NodePointer& node = cache_.find_node(name);
    if (!none_will_come && !node) continue;
    if (!none_will_come && !node->pod_range()) {
      const Wait* known = find_in(waits_before, name);
      Wait& wait = waits_[name] = known != nullptr ? *known : Wait{context_.now()};
      if (const TimePoint end = end_of_wait(*node, survey, wait); context_.now() < end) {
        next_run_ = std::min(next_run_, end);
        continue;
      }
    }
    if (const auto range = unserved_.empty() ? next_free_range(survey) : std::nullopt) {
      survey.taken.add(*range);
      grants_[name] = {*range, context_.now() + kLongestWrite};
    } else {
      unserved_.insert(name);
    }
  }
}

TimePoint RangeAllocator::end_of_wait(const Node& node, const Survey& survey, Wait& wait) const {
  if (!wait.untainted_since && !node.has_taint(kNotReadyTaint)) {
    wait.untainted_since = context_.now();
  }
  const TimePoint latest = wait.since + kLongestWaitForTaint;
  return std::min(wait.untainted_since.value_or(latest), latest) +
         (survey.any_pod_cidr ? kWaitForLikelyPodCidr : kWaitForPodCidr);
}

// It goes round, so that peers have long forgotten a range by the time that it is used again.
std::optional<Subnet> RangeAllocator::next_free_range(const Survey& survey) {
  const Subnet& all = context_.settings().cluster_cidr;
  const std::uint32_t count = 1U << (kNodeRangeLength - all.length);
  if (!cursor_) {
    cursor_ =
        survey.any_annotation ? static_cast<std::uint32_t>(context_.random().below(count)) : 0;
  }
  for (std::uint32_t tried = 0; tried < count; ++tried) {
    const std::uint32_t number = std::exchange(*cursor_, (*cursor_ + 1) % count);
    const Subnet range{{all.first.bits + (number << (32 - kNodeRangeLength))}, kNodeRangeLength};
    if (!survey.taken.overlaps(range) && !address_in(range, survey)) return range;
  }
  return std::nullopt;
}

// Names a host's or a Service's address in the range.
std::optional<std::string> RangeAllocator::address_in(const Subnet& range,
                                                      const Survey& survey) const {
  const auto host = survey.hosts.lower_bound(range.first);
  if (host != survey.hosts.end() && host->first <= range.last()) {
    return fmt::format("the address of the agent {}", node_name_for(std::string(host->second)));
  }
  for (const auto& [address, what] : context_.settings().control_hosts) {
    if (range.contains(address)) return "the address of " + what;
  }
  const Service* service = cache_.services().find_in_range(range);
  if (service == nullptr) return std::nullopt;
  return fmt::format("the cluster IP of the Service {}", service->meta.key());
}

bool RangeAllocator::may_run_minion(const std::string& node_name) const {
  const TrackedAgent* agent = agents_.find_by_node(node_name);
  return agent == nullptr || !agent->info().connected || agent->executor() ||
         agent->is_executor_in_doubt();
}

void RangeAllocator::find_problems(const Survey& survey) {
  const Settings& settings = context_.settings();
  problems_.clear();
  if (!contract::is_flat(settings.pod_network)) return;
  if (!unserved_.empty()) {
    problems_.push_back(fmt::format(
        "--cluster-cidr {} is used up, so {} can run no pod; give a larger range that contains it",
        settings.cluster_cidr, count_nodes(unserved_.size(), *unserved_.begin())));
  }
  const bool is_in_use =
      settings.pod_network == contract::kOverlayNetwork && !(grants_.empty() && unserved_.empty());
  if (const auto address = is_in_use ? address_in(settings.cluster_cidr, survey) : std::nullopt) {
    problems_.push_back(
        fmt::format("--cluster-cidr {} holds {}; give a range that neither hosts nor Services use",
                    settings.cluster_cidr, *address));
  }
  for (const auto& [name, node] : cache_.nodes()) {
    const auto address = node->pod_range() ? address_in(*node->pod_range(), survey) : std::nullopt;
    if (!address || !cache_.is_ours(*node)) continue;
    problems_.push_back(fmt::format(
        "the pod range {} of the Node {} holds {}; {}", *node->pod_range(), name, *address,
        node->allocated_range
            ? "drain the node and end its minion with `minion-scheduler kamikaze`, and it gets "
              "another range"
            : "change the controller manager's --cluster-cidr, then drain and delete the Node"));
    break;
  }
}

}  // namespace minion::scheduler
