#include "network/policy/policy.h"

#include <algorithm>

#include "common/kube/held_sizes.h"

namespace minion::network {
namespace {

constexpr std::pair<std::string_view, std::string_view> kPolicyProtocols[] = {
    {"TCP", "tcp"}, {"UDP", "udp"}, {"SCTP", "sctp"}};

// Empty for a protocol that a later Kubernetes adds, on which nothing is then allowed.
std::string_view keyword_of(std::string_view protocol) {
  for (const auto& [name, keyword] : kPolicyProtocols) {
    if (name == protocol) return keyword;
  }
  return "";
}

// The API server accepts leading zeros, as in 010.0.0.0/08, and means decimal numbers by them.
std::optional<Subnet> parse_block(std::string_view text) {
  std::string plain;
  for (const char next : text) {
    const bool after_leading_zero = plain == "0" || plain.ends_with(".0") || plain.ends_with("/0");
    if (after_leading_zero && next >= '0' && next <= '9') plain.pop_back();
    plain += next;
  }
  return Subnet::parse(plain);
}

// Pods have no IPv6 address, so such a block holds none of their peers.
void add_block(JsonView block, std::vector<AddressRange>& ranges) {
  const auto whole = parse_block(block["cidr"].text());
  if (!whole) return;
  std::vector<Subnet> holes;
  for (const std::string& text : block["except"].strings()) {
    const auto hole = parse_block(text);
    if (!hole) return;
    if (hole->overlaps(*whole)) holes.push_back(*hole);
  }
  std::ranges::sort(holes);
  std::uint64_t next = whole->first.bits;
  const auto add_up_to = [&](std::uint64_t end) {
    if (next >= end) return;
    ranges.push_back({{static_cast<std::uint32_t>(next)}, {static_cast<std::uint32_t>(end - 1)}});
  };
  for (const Subnet& hole : holes) {
    add_up_to(hole.first.bits);
    next = std::max(next, std::uint64_t{hole.last().bits} + 1);
  }
  add_up_to(std::uint64_t{whole->last().bits} + 1);
}

class PolicyDecoder {
 public:
  explicit PolicyDecoder(std::string ns) : ns_(std::move(ns)) {}

  PolicyRule decode_rule(JsonView json, Direction direction) {
    PolicyRule rule;
    std::vector<AddressGroup> selected;
    const JsonView peers = json[direction == Direction::kIngress ? "from" : "to"];
    if (peers.size() == 0) rule.ranges = {kAllAddresses};
    for (const JsonView peer : peers.items()) {
      if (peer["ipBlock"]) {
        add_block(peer["ipBlock"], rule.ranges);
      } else if (auto group = decode_peer(peer)) {
        rule.groups.push_back(name(*group));
        selected.push_back(std::move(*group));
      }
    }
    rule.all_ports = json["ports"].size() == 0;
    for (const JsonView port : json["ports"].items()) add_port(port, rule);
    if (direction == Direction::kIngress) return rule;

    // Any pod may have an address in a range.
    if (!rule.ranges.empty()) selected = {AddressGroup()};
    for (const NamedPort& port : std::exchange(rule.named_ports, {})) {
      for (AddressGroup& group : selected) {
        if (is_too_large()) return rule;
        group.port = port;
        rule.port_groups.emplace_back(keyword_of(port.protocol), name(group));
      }
    }
    return rule;
  }

  bool is_too_large() const { return groups.size() > kMostGroupsOfAPolicy; }

  std::map<GroupId, AddressGroup> groups;

 private:
  // A peer of a kind that a later Kubernetes adds selects nothing.
  std::optional<AddressGroup> decode_peer(JsonView peer) const {
    const auto pods = kube::decode_label_selector(peer["podSelector"]);
    const auto namespaces = kube::decode_label_selector(peer["namespaceSelector"]);
    if (!pods && !namespaces) return std::nullopt;
    return AddressGroup{namespaces ? "" : ns_, namespaces.value_or(kube::Selector()),
                        pods.value_or(kube::Selector())};
  }

  GroupId name(const AddressGroup& group) {
    return groups.try_emplace(group.id(), group).first->first;
  }

  static void add_port(JsonView json, PolicyRule& rule) {
    const std::string protocol = json["protocol"].string("TCP");
    const JsonView port = json["port"];
    if (keyword_of(protocol).empty()) return;
    if (port.type() == JsonView::Type::kString) {
      return rule.named_ports.push_back({port.string(), protocol});
    }
    const std::int64_t first = port.integer(0);
    const std::int64_t last = json["endPort"].integer(port.integer(65535));
    if (first < 0 || first > last || last > 65535) return;
    rule.ports.push_back({keyword_of(protocol), static_cast<Port>(first), static_cast<Port>(last)});
  }

  std::string ns_;
};

std::size_t size_of(const kube::Selector& selector) {
  std::size_t size = 0;
  for (const kube::Requirement& each : selector.requirements) {
    size += sizeof each + each.key.size();
    for (const std::string& value : each.values) size += sizeof(std::string) + value.size();
  }
  return size;
}

}  // namespace

kube::ObjectReference Policy::reference() const {
  kube::ObjectReference object("NetworkPolicy",
                               {.ns = meta.ns, .name = meta.name, .uid = meta.uid});
  object.api_version = "networking.k8s.io/v1";
  return object;
}

Policy decode_policy(JsonView object, const OnGroup& on_group) {
  const JsonView metadata = object["metadata"];
  const JsonView spec = object["spec"];
  Policy policy{
      .meta = {metadata["namespace"].string(), metadata["name"].string(),
               kube::Uid(metadata["uid"].string())},
      .generation = metadata["generation"].integer(),
      .pods = kube::decode_label_selector(spec["podSelector"]).value_or(kube::Selector())};
  PolicyDecoder decoder(policy.meta.ns);
  const std::vector<std::string> types = spec["policyTypes"].strings();
  for (const Direction direction : kDirections) {
    const bool is_ingress = direction == Direction::kIngress;
    if (std::ranges::count(types, is_ingress ? "Ingress" : "Egress") == 0) continue;
    policy.rules[direction] = spec[is_ingress ? "ingress" : "egress"].map(
        [&](JsonView rule) { return decoder.decode_rule(rule, direction); });
  }
  if (decoder.is_too_large()) return cut_down(policy);
  for (const auto& [id, group] : decoder.groups) {
    if (on_group) on_group(id, group);
  }
  return policy;
}

Bytes held_size(const Policy& policy) {
  constexpr std::size_t kId = sizeof(GroupId) + 32;
  std::size_t size = size_of(policy.pods);
  for (const auto& rules : policy.rules) {
    if (!rules) continue;
    for (const PolicyRule& rule : *rules) {
      size += sizeof rule + rule.ranges.size() * sizeof(AddressRange) +
              rule.ports.size() * sizeof(PortRange) + rule.named_ports.size() * sizeof(NamedPort) +
              (rule.groups.size() + rule.port_groups.size()) * kId;
    }
  }
  return Bytes(static_cast<std::int64_t>(size));
}

// If even its selector is large, it isolates its whole namespace.
Policy cut_down(const Policy& policy) {
  Policy rest{.meta = policy.meta, .generation = policy.generation, .too_large = true};
  if (std::cmp_less_equal(size_of(policy.pods), kube::HeldSizes::kSmall.count)) {
    rest.pods = policy.pods;
  }
  for (const Direction direction : kDirections) {
    if (policy.rules[direction]) rest.rules[direction].emplace();
  }
  return rest;
}

}  // namespace minion::network
