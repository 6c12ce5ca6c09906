#include "common/net/netlink/nftables.h"

#include <arpa/inet.h>
#include <linux/netfilter/nf_tables.h>

#include <netlink/netfilter/nfnl.h>

#include "common/net/netlink/attributes.h"

namespace minion::netlink {
namespace {

constexpr int nftables_message(int type) {
  return NFNL_SUBSYS_NFTABLES << 8 | type;
}

bool is_drop(const nlattr* expression) {
  constexpr std::uint32_t kDrop = 0;  // NF_DROP
  if (text_in(find_nested(expression, {NFTA_EXPR_NAME})) != "immediate") return false;
  const nlattr* verdict = find_nested(
      expression, {NFTA_EXPR_DATA, NFTA_IMMEDIATE_DATA, NFTA_DATA_VERDICT, NFTA_VERDICT_CODE});
  return verdict != nullptr && ntohl(nla_get_u32(verdict)) == kDrop;
}

}  // namespace

NftablesMessage::Kind NftablesMessage::kind() const {
  switch (nlmsg_hdr(message_)->nlmsg_type) {
    case nftables_message(NFT_MSG_NEWCHAIN): return Kind::kNewChain;
    case nftables_message(NFT_MSG_NEWSET): return Kind::kNewSet;
    case nftables_message(NFT_MSG_NEWRULE): return Kind::kNewRule;
    case nftables_message(NFT_MSG_NEWGEN): return Kind::kGeneration;
    default: return Kind::kOther;
  }
}

// Every kind of object gives its table as the same attribute.
bool NftablesMessage::is_in_ipv4_table(std::string_view table) const {
  return nfnlmsg_family(nlmsg_hdr(message_)) == AF_INET &&
         text_in(netfilter_attribute(message_, NFTA_TABLE_NAME)) == table;
}

std::string_view NftablesMessage::name() const {
  switch (kind()) {
    case Kind::kNewChain: return text_in(netfilter_attribute(message_, NFTA_CHAIN_NAME));
    case Kind::kNewSet: return text_in(netfilter_attribute(message_, NFTA_SET_NAME));
    case Kind::kNewRule: return text_in(netfilter_attribute(message_, NFTA_RULE_CHAIN));
    default: return {};
  }
}

bool NftablesMessage::mentions(std::string_view text) const {
  return bytes_in(netfilter_attribute(message_, NFTA_RULE_EXPRESSIONS)).find(text) !=
         std::string_view::npos;
}

bool NftablesMessage::drops() const {
  const nlattr* expressions = netfilter_attribute(message_, NFTA_RULE_EXPRESSIONS);
  if (expressions == nullptr) return false;
  int left = nla_len(expressions);
  for (const auto* each = static_cast<const nlattr*>(nla_data(expressions));
       nla_ok(each, left) != 0; each = nla_next(each, &left)) {
    if (is_drop(each)) return true;
  }
  return false;
}

Result<> list_nftables(const NftablesVisitor& visit) {
  auto socket = Socket::open(NETLINK_NETFILTER);
  if (!socket) return fail(socket.error());
  for (const int type : {NFT_MSG_GETCHAIN, NFT_MSG_GETSET, NFT_MSG_GETRULE}) {
    auto listed = socket->dump(nftables_message(type),
                               [&](nl_msg* message) { visit(NftablesMessage(message)); });
    if (!listed) return listed;
  }
  return {};
}

Result<NftablesWatch> NftablesWatch::open(Bytes buffer) {
  auto socket = Socket::open(NETLINK_NETFILTER);
  if (!socket) return fail(socket.error());
  if (auto joined = socket->subscribe(NFNLGRP_NFTABLES, buffer); !joined) {
    return fail(joined.error(), "cannot watch nftables");
  }
  return NftablesWatch(std::move(*socket));
}

Result<> NftablesWatch::read_changes(const NftablesVisitor& visit) {
  return socket_.read_notifications([&](nl_msg* message) { visit(NftablesMessage(message)); });
}

}  // namespace minion::netlink
