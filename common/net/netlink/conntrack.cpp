#include "common/net/netlink/conntrack.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include <cerrno>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netfilter/ct.h>

#include "common/net/netlink/attributes.h"
#include "common/net/netlink/socket.h"

namespace minion::netlink {
namespace {

constexpr int conntrack_message(int type) {
  return NFNL_SUBSYS_CTNETLINK << 8 | type;
}

// Most of a busy host's entries are of another protocol, and not worth parsing.
bool has_protocol(nl_msg* entry, std::uint8_t ip_protocol) {
  const nlattr* number =
      find_nested(netfilter_attribute(entry, CTA_TUPLE_ORIG), {CTA_TUPLE_PROTO, CTA_PROTO_NUM});
  return number != nullptr && nla_get_u8(number) == ip_protocol;
}

ConntrackEntry from_libnl(const nfnl_ct* entry) {
  constexpr int kOriginal = 0;
  constexpr int kReply = 1;
  return {.client = to_subnet(nfnl_ct_get_src(entry, kOriginal)).first,
          .original_destination = to_subnet(nfnl_ct_get_dst(entry, kOriginal)).first,
          .original_port = nfnl_ct_get_dst_port(entry, kOriginal),
          .reply_source = to_subnet(nfnl_ct_get_src(entry, kReply)).first,
          .reply_port = nfnl_ct_get_src_port(entry, kReply),
          .mark = nfnl_ct_get_mark(entry)};
}

// The entry as it was listed names exactly that entry. libnl's request would lose a zone that
// applies to one direction only.
Owned<nl_msg> deletion_of(nl_msg* entry) {
  auto request = own(nlmsg_alloc_simple(conntrack_message(IPCTNL_MSG_CT_DELETE), 0));
  const nlmsghdr* listed = nlmsg_hdr(entry);
  nlmsg_append(request.get(), nlmsg_data(listed), static_cast<std::size_t>(nlmsg_datalen(listed)),
               NLMSG_ALIGNTO);
  return request;
}

}  // namespace

Result<> delete_conntrack_entries(std::optional<std::uint8_t> ip_protocol,
                                  const std::function<bool(const ConntrackEntry&)>& should_delete) {
  auto lister = Socket::open(NETLINK_NETFILTER);
  if (!lister) return fail(lister.error());
  auto deleter = Socket::open(NETLINK_NETFILTER);
  if (!deleter) return fail(deleter.error());

  Result<> outcome;
  const auto listed = lister->dump(conntrack_message(IPCTNL_MSG_CT_GET), [&](nl_msg* message) {
    if (ip_protocol && !has_protocol(message, *ip_protocol)) return;
    nfnl_ct* entry = nullptr;
    if (nfnlmsg_ct_parse(nlmsg_hdr(message), &entry) != 0) return;
    if (!should_delete(from_libnl(own(entry).get()))) return;
    auto deleted = deleter->request(deletion_of(message));
    if (!deleted && !deleted.error().is_errno(ENOENT)) outcome = std::move(deleted);
  });
  return listed ? outcome : listed;
}

}  // namespace minion::netlink
