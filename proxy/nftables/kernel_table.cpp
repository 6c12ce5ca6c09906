#include "proxy/nftables/kernel_table.h"

namespace minion::proxy {

using netlink::NftablesMessage;

Result<TableContents> read_table_contents() {
  TableContents found;
  const MapNames bank_a(Bank::kA, TrafficSource::kAll);
  const auto listed = netlink::list_nftables([&](const NftablesMessage& object) {
    if (!object.is_in_ipv4_table(kTableName)) return;
    if (object.kind() == NftablesMessage::Kind::kNewChain) {
      found.chains.emplace(object.name());
    } else if (object.kind() == NftablesMessage::Kind::kNewSet) {
      found.maps.emplace(object.name());
    } else if (object.mentions(bank_a.routes) || object.mentions(bank_a.addresses) ||
               object.mentions(GuardNames(Bank::kA).sources)) {
      // Any rule counts, and not only the hook chains' rules: if those were flushed, the pickers'
      // rules would still keep the bank's maps from being deleted.
      found.serving = Bank::kA;
    }
  });
  if (!listed) return fail(listed.error(), "cannot list the nftables table {}", kTableName);
  return found;
}

Result<TableWatch> TableWatch::open() {
  auto changes = netlink::NftablesWatch::open(mebibytes(2));
  if (!changes) return fail(changes.error());
  return TableWatch(std::move(*changes));
}

std::optional<int> TableWatch::count_transactions() {
  int count = 0;
  const auto read = changes_.read_changes([&](const NftablesMessage& change) {
    if (change.kind() == NftablesMessage::Kind::kGeneration) {
      if (std::exchange(touched_, false)) ++count;
    } else if (change.is_in_ipv4_table(kTableName)) {
      touched_ = true;
    }
  });
  if (read) return count;
  touched_ = false;
  return std::nullopt;
}

}  // namespace minion::proxy
