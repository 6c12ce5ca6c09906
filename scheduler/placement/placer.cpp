#include "scheduler/placement/placer.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

Placer::Placer(const Request& request, const std::vector<Plugin>& plugins) {
  for (const Plugin& plugin : plugins) {
    auto rule = plugin.prepare(request);
    if (!rule) continue;
    rules_.push_back({std::move(rule), plugin.weight});
    impersonal_ = impersonal_ && plugin.impersonal;
  }
}

Refusal Placer::filter(const Candidate& candidate) const {
  for (const WeightedRule& each : rules_) {
    if (Refusal refusal = each.rule->filter(candidate)) return refusal;
  }
  return std::nullopt;
}

std::size_t Placer::choose(const std::vector<const Candidate*>& candidates) const {
  constexpr std::int64_t kRange = 1000;
  if (candidates.size() == 1) return 0;
  std::vector<std::int64_t> totals(candidates.size());
  std::vector<std::int64_t> scores(candidates.size());
  for (const auto& [rule, weight] : rules_) {
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = rule->score(*candidates[i]);
    const auto [low, high] = std::minmax_element(scores.begin(), scores.end());
    if (*low == *high) continue;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      totals[i] += weight * kRange * (scores[i] - *low) / (*high - *low);
    }
  }
  return static_cast<std::size_t>(std::max_element(totals.begin(), totals.end()) - totals.begin());
}

Claim Placer::reserve(Candidate& candidate) const {
  Claim claim;
  for (const WeightedRule& each : rules_) each.rule->reserve(candidate, claim);
  ++candidate.pods;
  return claim;
}

std::optional<Preparation> Placer::pre_bind(const Candidate& candidate) const {
  std::optional<Preparation> all;
  for (const WeightedRule& each : rules_) {
    const std::optional<Preparation> own = each.rule->pre_bind(candidate);
    if (!own) continue;
    if (!all) all = Preparation{own->awaited};
    all->writes.insert(all->writes.end(), own->writes.begin(), own->writes.end());
    all->undo.insert(all->undo.end(), own->undo.begin(), own->undo.end());
  }
  return all;
}

StringMap Placer::bind(const Claim& claim) const {
  StringMap annotations;
  for (const WeightedRule& each : rules_) each.rule->bind(claim, annotations);
  if (!claim.holds.empty()) annotations.emplace(kHoldsAnnotation, join(claim.holds, ","));
  return annotations;
}

bool PodSignature::operator<(const PodSignature& other) const {
  const auto of_demand = [](const Demand& demand) {
    std::vector<std::tuple<int, int, std::string_view, std::string_view>> ports;
    ports.reserve(demand.ports.size());
    for (const kube::ContainerPort& port : demand.ports) {
      ports.emplace_back(port.container_port, port.host_port, port.protocol, port.host_ip);
    }
    const auto& [requests, limits] = demand.size;
    return std::tuple(requests.cpu, requests.memory, limits.cpu, limits.memory, demand.disk,
                      demand.extended, std::move(ports));
  };
  const auto rest = [](const Pod& pod, const Demand& demand) {
    return std::tie(pod.meta.ns, pod.meta.labels, pod.controller_kind,
                    static_cast<const NodeRules&>(pod), pod.pod_terms, pod.spread, demand.roles);
  };
  const auto order = rest(*pod_, *demand_) <=> rest(*other.pod_, *other.demand_);
  if (std::is_neq(order)) return std::is_lt(order);
  return of_demand(*demand_) < of_demand(*other.demand_);
}

void set_aside(const Demand& demand, Candidate& candidate) {
  candidate.free.take(demand.amounts_on(*candidate.agent), demand.roles);
  candidate.cpu_room -=
      std::min(demand.scalars_on(*candidate.agent).cpu, std::max(candidate.cpu_room, Millicpu()));
  take_extended(candidate.extended, demand.extended);
  ++candidate.pods;
}

std::string RefusalCounts::str() const {
  if (counts_.empty())
    return "no nodes available to schedule pods (Mesos has no agent for this pod)";
  constexpr std::size_t kMostReasons = 6;
  std::vector<std::pair<int, std::string>> commonest;
  int agents = 0;
  for (const auto& [refusal, count] : counts_) {
    commonest.emplace_back(-count, refusal);
    agents += count;
  }
  std::sort(commonest.begin(), commonest.end());
  std::vector<std::string> parts;
  for (const auto& [negated, refusal] : commonest) {
    if (parts.size() == kMostReasons) {
      parts.push_back(fmt::format("and {} rarer reasons", commonest.size() - kMostReasons));
      break;
    }
    const bool is_stock = refusal.starts_with("node(s) ") || refusal.starts_with("Insufficient ") ||
                          refusal.starts_with("Too many pods");
    parts.push_back(is_stock ? fmt::format("{} {}", -negated, refusal)
                             : fmt::format("{} node(s) were ruled out ({})", -negated, refusal));
  }
  return fmt::format("0/{} nodes are available: {}.", agents, join(parts, ", "));
}

}  // namespace minion::scheduler
