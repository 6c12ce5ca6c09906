#include "proxy/nftables/kernel_table.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/socket.h>

namespace minion::proxy {
namespace {

constexpr int nftables_message(int type) {
  return NFNL_SUBSYS_NFTABLES << 8 | type;
}

std::string_view text_attribute(const netlink::Message& message, int type) {
  return netlink::read_text(netlink::find_attribute(message.attributes<nfgenmsg>(), type));
}

// Every kind of object gives its table as the same attribute.
bool is_about_our_table(const netlink::Message& message) {
  return netlink::read_as<nfgenmsg>(message.payload).nfgen_family == AF_INET &&
         text_attribute(message, NFTA_TABLE_NAME) == kTableName;
}

}  // namespace

Result<Inventory> read_inventory() {
  auto socket = netlink::Socket::open(NETLINK_NETFILTER);
  if (!socket) return fail(socket.error());
  Inventory found;
  const MapNames bank_a(Bank::kA, Audience::kAll);
  const auto note = [&](const netlink::Message& message) {
    if (!is_about_our_table(message)) return;
    if (message.type == nftables_message(NFT_MSG_NEWCHAIN)) {
      found.chains.emplace(text_attribute(message, NFTA_CHAIN_NAME));
    } else if (message.type == nftables_message(NFT_MSG_NEWSET)) {
      found.maps.emplace(text_attribute(message, NFTA_SET_NAME));
    } else if (message.payload.find(bank_a.routes) != std::string_view::npos ||
               message.payload.find(bank_a.addresses) != std::string_view::npos) {
      // With the hook chains flushed, the pickers still keep their bank from being deleted.
      found.serving = Bank::kA;
    }
  };
  const nfgenmsg header{.nfgen_family = AF_INET};
  for (const int type : {NFT_MSG_GETCHAIN, NFT_MSG_GETSET, NFT_MSG_GETRULE}) {
    const auto listed = socket->dump(nftables_message(type), netlink::bytes_of(header), note);
    if (!listed) return fail(listed.error(), "cannot list the nftables table {}", kTableName);
  }
  return found;
}

Result<TableWatch> TableWatch::open() {
  auto socket = netlink::Socket::open(NETLINK_NETFILTER);
  if (!socket) return fail(socket.error());
  if (auto joined = socket->subscribe(NFNLGRP_NFTABLES, mebibytes(2)); !joined) {
    return fail(joined.error(), "cannot watch nftables");
  }
  return TableWatch(std::move(*socket));
}

std::optional<int> TableWatch::count_transactions() {
  int count = 0;
  const auto read = socket_.read_notifications([&](const netlink::Message& message) {
    // A transaction's last notification is its generation.
    if (message.type == nftables_message(NFT_MSG_NEWGEN)) {
      if (std::exchange(touched_, false)) ++count;
    } else if (is_about_our_table(message)) {
      touched_ = true;
    }
  });
  if (read) return count;
  touched_ = false;
  return std::nullopt;
}

}  // namespace minion::proxy
