#include "scheduler/placement/placer.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace minion::scheduler {
namespace {

struct Plugin {
  std::unique_ptr<Rule> (*prepare)(const Request&);
  std::int64_t weight;  // Of its score.
};

// In the order of filtering, which puts first what the pod's owner can most easily act on.
constexpr std::array kPlugins = {
    Plugin{volumes_plugin, 0},      Plugin{node_affinity_plugin, 2},   Plugin{taints_plugin, 3},
    Plugin{pod_affinity_plugin, 2}, Plugin{topology_spread_plugin, 2}, Plugin{resources_plugin, 1},
    Plugin{ports_plugin, 0},
};

}  // namespace

Placer::Placer(const Request& request) {
  for (const Plugin& plugin : kPlugins) {
    if (auto rule = plugin.prepare(request)) rules_.push_back({std::move(rule), plugin.weight});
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

std::string Tally::str() const {
  if (counts_.empty()) return "Mesos has no agent for this pod";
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
    parts.push_back(fmt::format("{} ({} agent{})", refusal, -negated, negated == -1 ? "" : "s"));
  }
  return fmt::format("0/{} agents are available: {}", agents, join(parts, "; "));
}

}  // namespace minion::scheduler
