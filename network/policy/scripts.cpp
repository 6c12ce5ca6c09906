#include "network/policy/scripts.h"

#include <algorithm>
#include <iterator>

#include "common/net/nft.h"

namespace minion::network {
namespace {

// nft uses about a kilobyte for each element.
constexpr std::size_t kElementsOfAScript = 4000;

// They come after the proxy's and the host ports' translations, so they see the pod that a Service
// has picked. Traffic between a pod and its own node never gets here, so probes always pass.
//
// Only a connection's first packet is judged, and a pod can always reach itself.
constexpr const char* kPolicyHooks = R"(table ip {table} {{
chain from_pods {{
  type filter hook forward priority filter + 10;
  ct state established,related accept
  ip saddr . ip daddr @selves accept
  ct status dnat ip daddr @{others} accept
  ip saddr vmap @egress
}}
chain {to_pods} {{
  type filter hook forward priority filter + 11;
  ct state established,related accept
  ip saddr . ip daddr @selves accept
  ip saddr @{others} accept
  ip daddr vmap @ingress
}}
}}
)";

constexpr const char* kPolicyMaps = R"(table ip {} {{
map ingress {{ type ipv4_addr : verdict; }}
map egress {{ type ipv4_addr : verdict; }}
set selves {{ type ipv4_addr . ipv4_addr; }}
}}
)";

const char* map_of(Direction direction) {
  return direction == Direction::kIngress ? "ingress" : "egress";
}

std::set<Ipv4> isolated_pods(const PolicyTable& table) {
  std::set<Ipv4> pods;
  for (const auto& chains : table.chain_of_pod) {
    for (const auto& [pod, chain] : chains) pods.insert(pod);
  }
  return pods;
}

template <class Range>
auto only_in(const Range& first, const Range& second) {
  std::vector<typename Range::value_type> rest;
  std::ranges::set_difference(first, second, std::back_inserter(rest));
  return rest;
}

class ScriptWriter {
 public:
  ScriptWriter(std::string_view table, const PolicyTable& before, const PolicyTable& after)
      : table_(table), before_(before), after_(after) {}

  void add(std::string_view text) { scripts_.back() += text; }

  void end_script() {
    if (!scripts_.back().empty()) scripts_.emplace_back();
    elements_ = 0;
  }

  void write_groups() {
    const Members none;
    for (const auto& [group, members] : after_.groups) {
      const auto old = before_.groups.find(group);
      if (old == before_.groups.end()) {
        command("add set", fmt::format("{} {{ type ipv4_addr{}; }}", group,
                                       has_ports(group) ? " . inet_service" : ""));
      } else if (old->second == members) {
        continue;
      }
      const Members& had = old == before_.groups.end() ? none : *old->second;
      write_members("delete element", group, only_in(had, *members));
      write_members("add element", group, only_in(*members, had));
    }
  }

  void write_chains() {
    for (const auto& [name, rules] : after_.chains) {
      if (before_.chains.contains(name)) continue;
      add(fmt::format("table ip {} {{\nchain {} {{\n{}}}\n}}\n", table_, name, rules));
    }
  }

  void write_pods() {
    for (const Direction direction : kDirections) {
      const auto& had = before_.chain_of_pod[direction];
      const auto& has = after_.chain_of_pod[direction];
      for (const auto& [pod, chain] : only_in(had, has)) {
        command("delete element", fmt::format("{} {{ {} }}", map_of(direction), pod));
      }
      for (const auto& [pod, chain] : only_in(has, had)) {
        command("add element", fmt::format("{} {{ {} : goto {} }}", map_of(direction), pod, chain));
      }
    }
    const std::set<Ipv4> had = isolated_pods(before_);
    const std::set<Ipv4> has = isolated_pods(after_);
    for (const Ipv4 pod : only_in(had, has)) {
      command("delete element", fmt::format("selves {{ {0} . {0} }}", pod));
    }
    for (const Ipv4 pod : only_in(has, had)) {
      command("add element", fmt::format("selves {{ {0} . {0} }}", pod));
    }
  }

  // Kernels before 6.4 refuse to delete a chain in the transaction that drops its last user.
  void delete_unused() {
    end_script();
    for (auto each = before_.chains.rbegin(); each != before_.chains.rend(); ++each) {
      if (!after_.chains.contains(each->first)) command("delete chain", each->first);
    }
    for (const auto& [group, members] : before_.groups) {
      if (!after_.groups.contains(group)) command("delete set", group.str());
    }
  }

  Scripts take() {
    if (scripts_.back().empty()) scripts_.pop_back();
    return std::move(scripts_);
  }

 private:
  void command(std::string_view verb, std::string_view rest) {
    add(fmt::format("{} ip {} {}\n", verb, table_, rest));
  }

  void write_members(std::string_view verb, const GroupId& group, const Members& members) {
    for (auto next = members.begin(); next != members.end();) {
      if (elements_ == kElementsOfAScript) end_script();
      std::string list;
      for (; next != members.end() && elements_ < kElementsOfAScript; ++next, ++elements_) {
        list += has_ports(group) ? fmt::format("{} . {},\n", next->ip, next->port)
                                 : fmt::format("{},\n", next->ip);
      }
      command(verb, fmt::format("{} {{\n{}}}", group, list));
    }
  }

  std::string_view table_;
  const PolicyTable& before_;
  const PolicyTable& after_;
  Scripts scripts_{1};
  std::size_t elements_ = 0;  // In the last script.
};

}  // namespace

Scripts replace_scripts(std::string_view name, const PolicyTable& wanted) {
  const PolicyTable empty;
  ScriptWriter writer(name, empty, wanted);
  writer.add(nft::delete_table(name));
  if (wanted.is_needed()) {
    writer.add(fmt::format(kPolicyMaps, name));
    writer.write_groups();
    writer.write_chains();
    writer.write_pods();
    writer.add(fmt::format(kPolicyHooks, fmt::arg("table", name), fmt::arg("to_pods", kIngressHook),
                           fmt::arg("others", group_of_other_networks())));
  }
  for (const std::string_view other : {kPolicyTables[0], kPolicyTables[1], kHoldTable}) {
    if (other != name) writer.add(nft::delete_table(other));
  }
  return writer.take();
}

Scripts change_scripts(std::string_view name, const PolicyTable& before, const PolicyTable& after) {
  ScriptWriter writer(name, before, after);
  writer.write_groups();
  writer.write_chains();
  writer.write_pods();
  writer.delete_unused();
  return writer.take();
}

std::string hold_script(Ipv4 pod, Direction direction) {
  return fmt::format(
      "add table ip {0}\n"
      "add chain ip {0} hold {{ type filter hook forward priority filter + 9; }}\n"
      "add rule ip {0} hold ip {1} {2} ct state != {{ established, related }} drop\n",
      kHoldTable, direction == Direction::kIngress ? "daddr" : "saddr", pod);
}

}  // namespace minion::network
