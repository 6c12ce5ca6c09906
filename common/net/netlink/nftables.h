// Reads nftables' chains, sets and rules, and hears of changes to them. The program nft does the
// writing.
#pragma once

#include <functional>
#include <string_view>

#include "common/net/netlink/socket.h"

namespace minion::netlink {

// One object in a listing, or one change. It is valid only during the call that it is given to.
class NftablesMessage {
 public:
  // kGeneration is the last notification of each transaction. A deletion is kOther.
  enum class Kind { kNewChain, kNewSet, kNewRule, kGeneration, kOther };

  explicit NftablesMessage(nl_msg* message) : message_(message) {}

  Kind kind() const;
  bool is_in_ipv4_table(std::string_view table) const;
  std::string_view name() const;  // Of the chain, of the set, or of the rule's chain.

  // Of a rule. The first looks for the text anywhere in the rule's expressions.
  bool mentions(std::string_view text) const;
  bool drops() const;

 private:
  nl_msg* message_;
};

using NftablesVisitor = std::function<void(const NftablesMessage&)>;

// Lists the chains, sets and rules of the IPv4 tables, without the sets' elements.
Result<> list_nftables(const NftablesVisitor& visit);

class NftablesWatch {
 public:
  // Changes wait in a buffer of that size.
  static Result<NftablesWatch> open(Bytes buffer);

  int fd() const { return socket_.fd(); }

  // Reads all that wait. If some were lost, it then fails with ENOBUFS.
  Result<> read_changes(const NftablesVisitor& visit);

 private:
  explicit NftablesWatch(Socket socket) : socket_(std::move(socket)) {}

  Socket socket_;
};

}  // namespace minion::netlink
