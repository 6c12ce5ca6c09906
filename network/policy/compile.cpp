#include "network/policy/compile.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::network {
namespace {

// In bytes. A rule counts for what nft takes while it loads it, which is more than the kernel
// keeps.
constexpr std::int64_t kRuleCost = 2048;
constexpr std::int64_t kGroupCost = 2048;
constexpr std::int64_t kMemberCost = 128;

// One namespace's part of the result.
class NamespaceRules {
 public:
  explicit NamespaceRules(Bytes memory) : most_rules_(memory.count / kRuleCost) {}

  void add_pod(const LocalPod& pod, const std::vector<const Policy*>& selecting) {
    for (const Direction direction : kDirections) {
      std::set<std::string> rules;
      bool isolated = false;
      for (const Policy* policy : selecting) {
        if (!policy->rules[direction]) continue;
        isolated = true;
        std::set<GroupId>& named = policies[policy];
        for (const PolicyRule& rule : *policy->rules[direction]) {
          if (rule_count_ + std::ssize(rules) > most_rules_) break;
          add_rule(rule, direction, pod, rules, named);
        }
      }
      if (isolated) chain_of_pod[direction][pod.address] = add_chain("pod", rules, "drop\n");
    }
  }

  // Namespaces that name the same group share its set.
  std::int64_t cost(const std::function<GroupSize(const GroupId&)>& size_of,
                    const std::set<GroupId>& paid_for = {}) const {
    std::int64_t sum = rule_count_ * kRuleCost;
    for (const GroupId& group : groups) {
      if (paid_for.contains(group)) continue;
      sum += kGroupCost + static_cast<std::int64_t>(size_of(group).members) * kMemberCost;
    }
    return sum;
  }

  bool has_too_many_rules() const { return rule_count_ > most_rules_; }

  void cut_off() {
    chains.clear();
    const std::string deny_all = add_chain("pod", {}, "drop\n");
    for (auto& pods : chain_of_pod) {
      for (auto& [address, chain] : pods) chain = deny_all;
    }
    groups.clear();
  }

  std::map<std::string, std::string> chains;
  ForEachDirection<std::map<Ipv4, std::string>> chain_of_pod;
  std::set<GroupId> groups;
  std::map<const Policy*, std::set<GroupId>> policies;  // With the groups that each names.

 private:
  std::string add_chain(std::string_view kind, const std::set<std::string>& rules,
                        std::string_view last = "") {
    std::string text;
    for (const std::string& rule : rules) text += rule + "\n";
    text += last;
    std::string name = fmt::format("{}_{}", kind, sha256_hex(text).substr(0, 24));
    if (chains.emplace(name, std::move(text)).second) rule_count_ += std::ssize(rules) + 1;
    return name;
  }

  const GroupId& use(const GroupId& group, std::set<GroupId>& named) {
    groups.insert(group);
    return *named.insert(group).first;
  }

  // The ports have a chain of their own, so the rules grow with the sum of peers and ports, and not
  // with their product.
  void add_rule(const PolicyRule& rule, Direction direction, const LocalPod& pod,
                std::set<std::string>& rules, std::set<GroupId>& named) {
    const std::string verdict =
        rule.all_ports ? "accept" : "jump " + add_chain("allow", port_rules(rule, pod, named));
    const char* const peer = direction == Direction::kIngress ? "ip saddr" : "ip daddr";
    for (const AddressRange& range : rule.ranges) {
      rules.insert(range == kAllAddresses
                       ? verdict
                       : fmt::format("{} {} {}", peer, span(range.first, range.last), verdict));
    }
    for (const GroupId& group : rule.groups) {
      rules.insert(fmt::format("{} @{} {}", peer, use(group, named), verdict));
    }
  }

  std::set<std::string> port_rules(const PolicyRule& rule, const LocalPod& pod,
                                   std::set<GroupId>& named) {
    std::set<std::string> rules;
    for (const auto& [protocol, first, last] : rule.ports) {
      rules.insert(fmt::format("{} dport {} accept", protocol, span(first, last)));
    }
    for (const NamedPort& wanted : rule.named_ports) {
      for (const kube::ContainerPort& port : pod.ports) {
        if (port.name != wanted.name || port.protocol != wanted.protocol) continue;
        rules.insert(fmt::format("{} dport {} accept", to_lower(wanted.protocol),
                                 static_cast<Port>(port.container_port)));
      }
    }
    for (const auto& [protocol, group] : rule.port_groups) {
      rules.insert(fmt::format("ip daddr . {} dport @{} accept", protocol, use(group, named)));
    }
    return rules;
  }

  template <class T>
  static std::string span(T first, T last) {
    return first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last);
  }

  std::int64_t most_rules_;
  std::int64_t rule_count_ = 0;
};

void note_refusals(const NamespaceRules& rules, bool is_cut_off, Bytes memory,
                   const std::function<GroupSize(const GroupId&)>& size_of, StringMap& refusals) {
  for (const auto& [policy, groups] : rules.policies) {
    std::string why;
    for (const GroupId& group : groups) {
      const std::string problem = size_of(group).problem;
      if (!problem.empty())
        why = "some of the pods that it allows are kept out, because " + problem;
    }
    if (policy->too_large) {
      why = "it allows nothing, because it is too large; give it fewer peers and ports";
    }
    if (is_cut_off) {
      why = fmt::format(
          "it allows nothing, because its namespace's policies need more than their share of the "
          "{} that a node has for them; make them fewer, or have them select fewer pods",
          memory);
    }
    if (!why.empty()) refusals[policy->meta.key()] = std::move(why);
  }
}

}  // namespace

std::vector<const Policy*> policies_that_select(const Policies& policies, const LocalPod& pod) {
  std::vector<const Policy*> selecting;
  for (auto each = policies.lower_bound(pod.ns + "/");
       each != policies.end() && each->second->meta.ns == pod.ns; ++each) {
    if (each->second->pods.matches(pod.labels)) selecting.push_back(each->second.get());
  }
  return selecting;
}

CompiledPolicies compile_policies(const Policies& policies, const std::vector<LocalPod>& pods,
                                  const std::function<GroupSize(const GroupId&)>& size_of,
                                  Bytes memory) {
  std::map<std::string, NamespaceRules> namespaces;
  for (const LocalPod& pod : pods) {
    namespaces.try_emplace(pod.ns, memory)
        .first->second.add_pod(pod, policies_that_select(policies, pod));
  }
  std::multimap<std::int64_t, NamespaceRules*> by_cost;
  for (auto& [ns, rules] : namespaces) by_cost.emplace(rules.cost(size_of), &rules);

  CompiledPolicies compiled;
  std::int64_t spent = 0;
  for (const auto& [cost_alone, rules] : by_cost) {
    const std::int64_t cost = rules->cost(size_of, compiled.groups);
    const bool is_cut_off = spent + cost > memory.count;
    if (!is_cut_off) spent += cost;
    // It keeps reading the groups, to see when they have become small enough.
    if (!rules->has_too_many_rules()) {
      compiled.wanted_groups.insert(rules->groups.begin(), rules->groups.end());
    }
    note_refusals(*rules, is_cut_off, memory, size_of, compiled.refusals);
    if (is_cut_off) rules->cut_off();
    compiled.chains.merge(rules->chains);
    compiled.groups.merge(rules->groups);
    for (const Direction direction : kDirections) {
      compiled.chain_of_pod[direction].merge(rules->chain_of_pod[direction]);
    }
  }
  return compiled;
}

}  // namespace minion::network
