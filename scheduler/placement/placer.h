// Runs the plugins for one pod.
#pragma once

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {

class Placer {
 public:
  explicit Placer(const Request& request);

  // That of the first rule to refuse.
  Refusal filter(const Candidate& candidate) const;

  // The index of the best, or of the first among equals. There is at least one.
  std::size_t choose(const std::vector<const Candidate*>& candidates) const;

  Claim reserve(Candidate& candidate) const;

 private:
  struct WeightedRule {
    std::unique_ptr<Rule> rule;
    std::int64_t weight = 0;
  };
  std::vector<WeightedRule> rules_;
};

// Counts agents by what refused them.
class Tally {
 public:
  void add(const std::string& refusal) { ++counts_[refusal]; }

  // "0/3 agents are available: the node is cordoned (2 agents); ... (1 agent)"
  std::string str() const;

 private:
  std::map<std::string, int> counts_;
};

}  // namespace minion::scheduler
