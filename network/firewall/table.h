// A part of the pod network's rules in the kernel. They go into a table of nftables or, on a host
// where nft is missing or too old, into chains of iptables. They stay when the process ends.
#pragma once

#include "common/net/nft.h"

namespace minion::network {

struct IptablesChain {
  std::string table;
  std::string name;
  std::vector<std::string> hooks;  // The built-in chains that jump to it.
  std::vector<std::string> rules;

  bool operator==(const IptablesChain&) const = default;
};

// The same rules, for each of the two.
struct FirewallRules {
  std::string nftables;  // What goes between the braces of the table.
  std::vector<IptablesChain> iptables;

  bool operator==(const FirewallRules&) const = default;
};

// Calls must not overlap.
class FirewallTable {
 public:
  // `on_damage` is called when another program has changed the table. Nothing tells of a change to
  // iptables, so call write() now and then as well.
  FirewallTable(Loop& loop, const std::string& name, Callback on_damage);

  // Replaces the rules at once. It costs nothing if nftables has them already.
  Task<Result<>> write(FirewallRules rules);
  // Of the chains, only the names matter. A failure is ignored, since a host has one kind at most.
  Task<> remove(std::vector<IptablesChain> chains);

 private:
  Task<Result<>> write_iptables(const std::vector<IptablesChain>& chains);
  Task<> remove_iptables(const std::vector<IptablesChain>& chains);

  Loop& loop_;
  std::string name_;
  std::optional<FirewallRules> in_nftables_;
  bool damaged_ = false;  // Since the last write began.
  bool may_be_in_iptables_ = true;
  bool may_be_in_nftables_ = true;
  nft::Writer writer_;
};

}  // namespace minion::network
