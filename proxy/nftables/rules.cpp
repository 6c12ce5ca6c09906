#include "proxy/nftables/rules.h"

#include "common/contract/pod_network.h"
#include "proxy/plan.h"

namespace minion::proxy {
namespace {

static_assert(kMostBackends <= kSlotsOfASharedList);

constexpr std::uint32_t kMasqueradeMark = 0x2000;

constexpr std::string_view kHeaderKey = "ip daddr . meta l4proto . th dport";
// The same frontend, once the header has been written over.
constexpr std::string_view kOriginalKey =
    "ct original ip daddr . meta l4proto . ct original proto-dst";
constexpr std::string_view kFrontendType = "ipv4_addr . inet_proto . inet_service";

std::string add_chain(std::string_view name, std::string_view hook, int priority,
                      const std::vector<std::string>& rules) {
  std::string script = nft_command(
      "add chain", fmt::format("{} {{ type nat hook {} priority {}; }}", name, hook, priority));
  for (const std::string& rule : rules) {
    script += nft_command("add rule", fmt::format("{} {}", name, rule));
  }
  return script;
}

std::string has_mark(std::uint32_t mark) {
  return fmt::format("ct mark & {:#x} != 0", mark);
}

std::string not_from_a_pod() {
  return fmt::format("iifname != @pod_bridges iifname != \"{}*\"", contract::kPodLinkPrefix);
}

// Calls `visit(kind, name, type)` for each of the bank's maps and sets.
template <class Visit>
void for_each_map(Bank bank, Visit visit) {
  // A slot is a plain integer, which nft can name only by an expression that yields one.
  constexpr std::string_view kSlot = "ip daddr . meta l4proto . tcp dport . numgen random mod 1";
  for (const TrafficSource source : {TrafficSource::kAll, TrafficSource::kOutside}) {
    const MapNames names(bank, source);
    visit("map", names.routes, fmt::format("type {} : verdict", kFrontendType));
    visit("map", names.addresses, fmt::format("typeof {} : ip daddr", kSlot));
    visit("map", names.ports, fmt::format("typeof {} : tcp dport", kSlot));
    visit("set", names.members, fmt::format("type {} . ipv4_addr . inet_service", kFrontendType));
  }
}

// One look-up for each length of prefix. A set of intervals would need only one, but takes far more
// memory, and refuses ranges that overlap.
std::string source_check_chain(Bank bank) {
  std::string script = nft_command("add chain", "check_source");
  for (std::uint8_t length = 32; length > 0; --length) {
    const Ipv4 host_bits = Subnet{{}, length}.last();
    script += nft_command(
        "add rule",
        fmt::format("check_source {} . ip saddr & {} . ip saddr | {} @{} return", kHeaderKey,
                    Ipv4{~host_bits.bits}, host_bits, GuardNames(bank).sources));
  }
  return script + nft_command("add rule", "check_source drop");
}

class PickerWriter {
 public:
  PickerWriter(const Picker& picker, std::size_t slots, Bank bank)
      : picker_(picker),
        slots_(slots),
        bank_(bank),
        maps_(bank, picker.source),
        protocol_(nft_keyword(picker.protocol)),
        client_(fmt::format("ip saddr . {}", kOriginalKey)) {}

  std::string write() && {
    if (slots_ == 0) {
      add(picker_.protocol == Protocol::kTcp ? "reject with tcp reset" : "reject");
      return std::move(script_);
    }
    mark();
    if (picker_.affinity.count() > 0) recall();
    pick();
    if (picker_.affinity.count() > 0) remember("");
    return std::move(script_);
  }

 private:
  void add(std::string_view rule) {
    script_ += nft_command("add rule",
                           fmt::format("{} meta l4proto {} {}", picker_.name(), protocol_, rule));
  }

  // Traffic that is not from a pod is masqueraded, so that its replies return through this host.
  // They do so anyway if the client is a pod or the backend is local.
  void mark() {
    add(fmt::format("ct mark set ct mark | {:#x}", kServiceMark));
    if (picker_.source == TrafficSource::kAll) {
      add(fmt::format("{} ct mark set ct mark | {:#x}", not_from_a_pod(), kMasqueradeMark));
    }
  }

  // The look-ups of the address and of the port must use the same slot, so the slot is a hash and
  // not a random number.
  void pick() {
    const std::string slot =
        fmt::format("jhash ip saddr . {} sport mod {} seed 1", protocol_, slots_);
    if (picker_.list == 0) {
      return rewrite(fmt::format("{} . {}", kOriginalKey, slot), maps_.addresses, maps_.ports);
    }
    // nft takes no constant as a part of a key, but this is always zero.
    rewrite_port(fmt::format("{} . numgen random mod 1", kOriginalKey), maps_.ports);
    rewrite_address(fmt::format("{} offset {}", slot, first_slot(picker_.list)),
                    shared_addresses_map(bank_));
  }

  void rewrite(std::string_view key, std::string_view addresses, std::string_view ports) {
    rewrite_port(key, ports);
    rewrite_address(key, addresses);
  }

  void rewrite_port(std::string_view key, std::string_view ports) {
    const std::string set_port = fmt::format("{} dport set {} map @{}", protocol_, key, ports);
    if (picker_.protocol == Protocol::kTcp) {
      add(set_port);
    } else if (picker_.protocol == Protocol::kSctp) {
      // `th` leaves the checksum alone. The translation that follows computes it anew.
      add(fmt::format("th dport set {} map @{}", key, ports));
    } else {
      // Zero means that there is no checksum, but nft adjusts it like any other.
      add(fmt::format("udp checksum != 0 {}", set_port));
      add(fmt::format("udp checksum 0 {} udp checksum set 0", set_port));
    }
  }

  void rewrite_address(std::string_view key, std::string_view addresses) {
    add(fmt::format("ip daddr set {} map @{}", key, addresses));
  }

  // Keeps the client's last backend if that is still one of the Service's, and else forgets it.
  void recall() {
    rewrite(client_, "sticky_addresses", "sticky_ports");
    remember(fmt::format("{} . ip daddr . {} dport @{} ", kOriginalKey, protocol_, maps_.members));
    add(fmt::format("delete @sticky_addresses {{ {} : ip daddr }}", client_));
    add(fmt::format("delete @sticky_ports {{ {} : {} dport }}", client_, protocol_));
  }

  void remember(std::string_view condition) {
    const std::string key = fmt::format("{} timeout {}s", client_, picker_.affinity.count());
    add(
        fmt::format("{0}update @sticky_addresses {{ {1} : ip daddr }} "
                    "update @sticky_ports {{ {1} : {2} dport }} accept",
                    condition, key, protocol_));
  }

  const Picker& picker_;
  std::size_t slots_;
  Bank bank_;
  MapNames maps_;
  std::string_view protocol_;
  std::string client_;
  std::string script_;
};

}  // namespace

MapNames::MapNames(Bank bank, TrafficSource source) {
  const auto name = [&](std::string_view what) {
    return fmt::format("{}{}_{}", source == TrafficSource::kOutside ? "outside_" : "", what,
                       static_cast<char>(bank));
  };
  routes = name("routes");
  addresses = name("addresses");
  ports = name("ports");
  members = name("members");
}

GuardNames::GuardNames(Bank bank)
    : borrowed(fmt::format("borrowed_{}", static_cast<char>(bank))),
      filtered(fmt::format("filtered_{}", static_cast<char>(bank))),
      sources(fmt::format("sources_{}", static_cast<char>(bank))) {}

std::string shared_addresses_map(Bank bank) {
  return fmt::format("shared_addresses_{}", static_cast<char>(bank));
}

std::string Picker::name() const {
  return fmt::format("pick_{}_{}{}{}", nft_keyword(protocol),
                     list != 0 ? fmt::format("list_{}", list) : std::to_string(slots),
                     source == TrafficSource::kOutside ? "_outside" : "",
                     affinity.count() > 0 ? fmt::format("_sticky_{}", affinity.count()) : "");
}

bool is_picker_name(std::string_view chain) {
  return chain.starts_with("pick_") &&
         chain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::string_view nft_keyword(Protocol protocol) {
  if (protocol == Protocol::kSctp) return "sctp";
  return protocol == Protocol::kTcp ? "tcp" : "udp";
}

std::string nft_command(std::string_view verb, std::string_view rest) {
  return fmt::format("{} ip {} {}\n", verb, kTableName, rest);
}

std::string create_bank(Bank bank) {
  std::string script = nft_command("add table") + nft_command("add chain", kVersionChain);
  // These belong to neither bank, so that clients keep their backends when the proxy restarts.
  for (const auto& [name, type] :
       {std::pair("sticky_addresses", "ipv4_addr"), std::pair("sticky_ports", "inet_service")}) {
    script += nft_command(
        "add map", fmt::format("{} {{ type ipv4_addr . {} : {}; flags dynamic,timeout; size {}; }}",
                               name, kFrontendType, type, kMostStickyClients));
  }
  script += nft_command("add set", "lease { type inet_proto; flags timeout; }");
  script += nft_command("add set", "pod_bridges { type ifname; }");
  script += nft_command(
      "add set",
      "selves { type ipv4_addr . ipv4_addr; flags dynamic,timeout; timeout 1m; size 65536; }");
  for_each_map(bank, [&](std::string_view kind, const std::string& name, const std::string& type) {
    script += nft_command(fmt::format("add {}", kind), fmt::format("{} {{ {}; }}", name, type));
  });
  const GuardNames guards(bank);
  for (const std::string& name : {guards.borrowed, guards.filtered}) {
    script += nft_command("add set", fmt::format("{} {{ type {}; }}", name, kFrontendType));
  }
  script += nft_command("add set", fmt::format("{} {{ type {} . ipv4_addr . ipv4_addr; }}",
                                               guards.sources, kFrontendType));
  return script +
         nft_command("add map", fmt::format("{} {{ typeof numgen random mod 1 : ip daddr; }}",
                                            shared_addresses_map(bank)));
}

std::string delete_bank(Bank bank) {
  std::string script;
  for_each_map(bank, [&](std::string_view kind, const std::string& name, const std::string&) {
    script += nft_command(fmt::format("delete {}", kind), name);
  });
  return script;
}

std::string fill_pod_bridges(const PodBridges& bridges) {
  std::string script = nft_command("flush set", "pod_bridges");
  for (const std::string& bridge : bridges) {
    script += nft_command("add element", fmt::format("pod_bridges {{ \"{}\" }}", bridge));
  }
  return script;
}

std::string renew_lease() {
  return nft_command("flush set", "lease") +
         nft_command(
             "add element",
             fmt::format("lease {{ tcp timeout {0}s, udp timeout {0}s, sctp timeout {0}s }}",
                         kBorrowedPortsLease.count()));
}

std::string hook_chains(Bank bank) {
  // Docker's chains have the priorities -100 and 100.
  constexpr int kBeforeDocker = -110;
  constexpr int kAfterDocker = -90;
  constexpr int kSourceNat = 90;
  const std::string ours = has_mark(kServiceMark);
  const std::string from_bridge = "iifname @pod_bridges";
  const GuardNames guards(bank);
  const std::string skip_lapsed =
      fmt::format("{} @{} meta l4proto != @lease accept", kHeaderKey, guards.borrowed);
  const std::string filter = fmt::format("{} @{} jump check_source", kHeaderKey, guards.filtered);
  const std::string look_up =
      fmt::format("{} vmap @{}", kHeaderKey, MapNames(bank, TrafficSource::kAll).routes);
  const std::string look_up_outside = fmt::format("{} {} vmap @{}", not_from_a_pod(), kHeaderKey,
                                                  MapNames(bank, TrafficSource::kOutside).routes);
  const std::vector<std::string> translate = {
      ours + " meta l4proto tcp dnat to ip daddr : tcp dport",
      ours + " meta l4proto udp dnat to ip daddr : udp dport",
      ours + " meta l4proto sctp dnat to ip daddr : sctp dport"};
  // A packet that br_netfilter has bridged comes from no interface.
  const std::string bridged = ours + " iif 0 oifname @pod_bridges";
  const std::vector<std::string> masquerade = {
      has_mark(kMasqueradeMark) + " oifname != \"lo\" masquerade fully-random",
      // Without br_netfilter, a pod's reply to another pod on its bridge would go directly, and not
      // be translated back.
      fmt::format("{} {} oifname @pod_bridges masquerade fully-random", ours, from_bridge),
      // With br_netfilter, that happens only when a pod calls itself. nft can compare two fields
      // only through a set.
      bridged + " update @selves { ip saddr . ip saddr }",
      bridged + " ip saddr . ip daddr @selves masquerade fully-random"};
  // Docker relays datagrams to a host port through a socket. It would answer a pod from the
  // bridge's address, which conntrack does not expect, but it answers the host from the right
  // address. So a pod's datagrams get the host's address as their source.
  const std::string as_host =
      fmt::format("{} {} meta l4proto udp snat to ip daddr", ours, from_bridge);

  return source_check_chain(bank) +
         add_chain("prerouting", "prerouting", kBeforeDocker,
                   {skip_lapsed, filter, look_up_outside, look_up}) +
         add_chain("output", "output", kBeforeDocker, {skip_lapsed, filter, look_up}) +
         add_chain("prerouting_late", "prerouting", kAfterDocker, translate) +
         add_chain("output_late", "output", kAfterDocker, translate) +
         add_chain("input", "input", kSourceNat, {as_host}) +
         add_chain("postrouting", "postrouting", kSourceNat, masquerade);
}

std::string picker_rules(const Picker& picker, std::size_t slots, Bank bank) {
  return PickerWriter(picker, slots, bank).write();
}

}  // namespace minion::proxy
