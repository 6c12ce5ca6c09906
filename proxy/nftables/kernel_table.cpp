#include "proxy/nftables/kernel_table.h"

#include "common/net/netlink/nftables.h"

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

}  // namespace minion::proxy
