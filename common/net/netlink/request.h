// Builds the requests for which libnl's objects would take more code than the attributes do.
#pragma once

#include <arpa/inet.h>

#include <optional>
#include <string>

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "common/net/netlink/socket.h"

namespace minion::netlink {

class Request {
 public:
  template <class Header>
  Request(int type, int flags, Header header) : message_(own(nlmsg_alloc_simple(type, flags))) {
    append(header);
  }

  template <class Header>
  Request& append(Header header) {
    return check(nlmsg_append(message_.get(), &header, sizeof header, NLMSG_ALIGNTO));
  }

  template <class T>
  Request& put(int attribute, const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return check(nla_put(message_.get(), attribute, sizeof value, &value));
  }
  Request& put(int attribute, Ipv4 ip) { return put(attribute, htonl(ip.bits)); }
  Request& put(int attribute, const std::string& text) {
    return check(nla_put_string(message_.get(), attribute, text.c_str()));
  }

  // What `fill` adds goes inside the attribute.
  template <class Fill>
  Request& nest(int attribute, Fill fill) {
    nlattr* const start = nla_nest_start(message_.get(), attribute);
    check(start != nullptr ? 0 : -1);
    fill();
    return check(nla_nest_end(message_.get(), start));
  }

  Owned<nl_msg> take() { return std::move(message_); }

 private:
  Request& check(int code) {
    invariant(code == 0, "a request fits in a netlink message");
    return *this;
  }

  Owned<nl_msg> message_;
};

// The header of a message that the kernel has sent, and its attributes.
template <class Header>
class Reply {
 public:
  explicit Reply(nl_msg* message) : header_(nlmsg_hdr(message)) {}

  const Header* operator->() const { return static_cast<const Header*>(nlmsg_data(header_)); }

  const nlattr* find(int attribute) const {
    return nlmsg_find_attr(header_, sizeof(Header), attribute);
  }

  std::optional<Ipv4> ip(int attribute) const {
    const nlattr* found = find(attribute);
    if (found == nullptr || nla_len(found) != sizeof(std::uint32_t)) return std::nullopt;
    return Ipv4{ntohl(nla_get_u32(found))};
  }

 private:
  nlmsghdr* header_;
};

}  // namespace minion::netlink
