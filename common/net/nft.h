// Writes nftables' tables with the program nft, and notices when another program changes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/task.h"
#include "common/net/netlink/nftables.h"

namespace minion::nft {

// Applies the script as one transaction. Both fail with ENOENT if nft is not installed.
Task<Result<>> apply(Loop& loop, std::string script);
// Whether nft and the kernel would take the script. It changes nothing.
Task<Result<>> check(Loop& loop, std::string script);

// A script that also succeeds if there is no such IPv4 table.
std::string delete_table(std::string_view table);

// The only writer of some IPv4 tables.
class Writer {
 public:
  // `on_other_writer` is called when the tables may no longer hold what commit() has put there.
  Writer(Loop& loop, std::vector<std::string> tables, Callback on_other_writer);

  // Calls must not overlap. What a cancelled call has written counts as another writer's.
  Task<Result<>> commit(std::string script);

 private:
  class Pause;

  Result<> watch();
  void notice_other_writers(int own_transactions);

  Loop& loop_;
  std::vector<std::string> tables_;
  Callback on_other_writer_;
  std::optional<netlink::NftablesWatch> changes_;
  std::optional<FdWatch> readable_;
  bool touched_ = false;  // By the transaction whose notifications are being read.
};

}  // namespace minion::nft
