// Looks at our table in the kernel. nft could list it, but would load every element to do so.
#pragma once

#include "common/net/netlink/nftables.h"
#include "proxy/nftables/ruleset.h"

namespace minion::proxy {

Result<TableContents> read_table_contents();

// Hears of every change to the table, whoever makes it.
class TableWatch {
 public:
  static Result<TableWatch> open();

  int fd() const { return changes_.fd(); }

  // How many transactions have changed the table since the last call; nothing if that is unknown.
  std::optional<int> count_transactions();

 private:
  explicit TableWatch(netlink::NftablesWatch changes) : changes_(std::move(changes)) {}

  netlink::NftablesWatch changes_;
  bool touched_ = false;  // By the transaction whose notifications are being read.
};

}  // namespace minion::proxy
