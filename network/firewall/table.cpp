#include "network/firewall/table.h"

#include <cerrno>

#include "common/base/log.h"
#include "common/net/iptables.h"

namespace minion::network {
namespace {

// For iptables-restore, which empties each chain that a script declares.
template <class Commands>
std::string iptables_script(const std::vector<IptablesChain>& chains, Commands commands_for) {
  std::map<std::string, std::pair<std::string, std::string>> tables;
  for (const IptablesChain& chain : chains) {
    tables[chain.table].first += fmt::format(":{} - [0:0]\n", chain.name);
    tables[chain.table].second += commands_for(chain);
  }
  std::string script;
  for (const auto& [table, parts] : tables) {
    script += fmt::format("*{}\n{}{}COMMIT\n", table, parts.first, parts.second);
  }
  return script;
}

std::string filling(const std::vector<IptablesChain>& chains) {
  return iptables_script(chains, [](const IptablesChain& chain) {
    std::string commands;
    for (const std::string& rule : chain.rules) {
      commands += fmt::format("-A {} {}\n", chain.name, rule);
    }
    return commands;
  });
}

std::string deleting(const std::vector<IptablesChain>& chains) {
  return iptables_script(
      chains, [](const IptablesChain& chain) { return fmt::format("-X {}\n", chain.name); });
}

std::vector<iptables::Rule> jumps_to(const std::vector<IptablesChain>& chains) {
  std::vector<iptables::Rule> jumps;
  for (const IptablesChain& chain : chains) {
    for (const std::string& hook : chain.hooks)
      jumps.push_back({chain.table, hook, {"-j", chain.name}});
  }
  return jumps;
}

}  // namespace

FirewallTable::FirewallTable(Loop& loop, const std::string& name, Callback on_damage)
    : loop_(loop), name_(name), writer_(loop, {name}, [this, on_damage = std::move(on_damage)] {
        in_nftables_.reset();
        damaged_ = true;
        on_damage();
      }) {}

Task<Result<>> FirewallTable::write(FirewallRules rules) {
  if (in_nftables_ == rules) co_return Result<>();
  const std::string script =
      fmt::format("{}table ip {} {{\n{}}}\n", nft::delete_table(name_), name_, rules.nftables);
  in_nftables_.reset();
  damaged_ = false;
  const bool was_in_nftables = std::exchange(may_be_in_nftables_, true);
  const Result<> with_nft = co_await writer_.commit(script);
  if (with_nft) {
    if (!damaged_) in_nftables_ = rules;
    co_await remove_iptables(rules.iptables);
    co_return with_nft;
  }
  const Result<> with_iptables = co_await write_iptables(rules.iptables);
  if (!with_iptables) {
    co_return fail("cannot write the table {}: {}; nor its rules in iptables: {}", name_,
                   with_nft.error().message, with_iptables.error().message);
  }
  may_be_in_nftables_ = false;
  if (was_in_nftables && !with_nft.error().is_errno(ENOENT)) {
    log::warning("using iptables in place of the table {}: {}", name_, with_nft.error().message);
    std::ignore = co_await writer_.commit(nft::delete_table(name_));
  }
  co_return with_iptables;
}

Task<> FirewallTable::remove(std::vector<IptablesChain> chains) {
  in_nftables_.reset();
  if (std::exchange(may_be_in_nftables_, false)) {
    std::ignore = co_await writer_.commit(nft::delete_table(name_));
  }
  co_await remove_iptables(chains);
}

Task<Result<>> FirewallTable::write_iptables(const std::vector<IptablesChain>& chains) {
  may_be_in_iptables_ = true;
  Result<> outcome = co_await iptables::restore(loop_, filling(chains));
  for (const iptables::Rule& jump : jumps_to(chains)) {
    if (outcome) outcome = co_await iptables::append(loop_, jump);
  }
  co_return outcome;
}

Task<> FirewallTable::remove_iptables(const std::vector<IptablesChain>& chains) {
  if (!std::exchange(may_be_in_iptables_, false)) co_return;
  bool found = false;
  for (const iptables::Rule& jump : jumps_to(chains)) {
    const Result<> removed = co_await iptables::remove(loop_, jump);
    // The jumps are added in this order, so a host that lacks the first has none.
    if (!removed && !found) co_return;
    found = true;
  }
  std::ignore = co_await iptables::restore(loop_, deleting(chains));
}

}  // namespace minion::network
