// A libnl socket whose errors keep the kernel's errno, of which libnl's own codes lose most.
//
// The kernel answers a request at once, so requests block. Only this folder includes libnl.
#pragma once

#include <functional>
#include <memory>

#include "common/base/result.h"
#include "common/base/units.h"
#include "common/net/ipv4.h"

struct nfnl_ct;
struct nl_addr;
struct nl_msg;
struct nl_sock;
struct rtnl_link;
struct rtnl_route;
struct rtnl_rule;

namespace minion::netlink {

struct Release {
  void operator()(nfnl_ct* entry) const;
  void operator()(nl_addr* address) const;
  void operator()(nl_msg* message) const;
  void operator()(nl_sock* socket) const;
  void operator()(rtnl_link* link) const;
  void operator()(rtnl_route* route) const;
  void operator()(rtnl_rule* rule) const;
};

// A reference to one of libnl's objects.
template <class T>
using Owned = std::unique_ptr<T, Release>;

// Takes what one of libnl's allocators returned.
template <class T>
Owned<T> own(T* allocated) {
  invariant(allocated != nullptr, "there is memory for a netlink object");
  return Owned<T>(allocated);
}

namespace detail {
void* parse_object(nl_msg* message);
}  // namespace detail

// The link, route or rule in a message, or null if libnl cannot parse it. T must match the
// message's type.
template <class T>
Owned<T> parse(nl_msg* message) {
  return Owned<T>(static_cast<T*>(detail::parse_object(message)));
}

Owned<nl_addr> to_nl_addr(const Subnet& subnet);
Owned<nl_addr> to_nl_addr(Ipv4 ip);
Subnet to_subnet(const nl_addr* address);  // 0.0.0.0/0 for null.

class Socket {
 public:
  using Visitor = std::function<void(nl_msg* message)>;

  static Result<Socket> open(int protocol);
  // One that sees another network namespace, of which that is a descriptor.
  static Result<Socket> open_in(int network_namespace, int protocol);

  // An error has the kernel's errno and its text. The caller adds what it asked for.
  Result<> request(Owned<nl_msg> message, const Visitor& visit_reply = nullptr);

  // Sends the request that `build`, such as rtnl_route_build_add_request, makes of an object.
  template <class T>
  Result<> request(int (*build)(T*, int, nl_msg**), const Owned<T>& object, int flags = 0) {
    nl_msg* message = nullptr;
    invariant(build(object.get(), flags, &message) == 0, "libnl can build a request");
    return request(own(message));
  }

  // Lists the kernel's IPv4 objects of one kind, such as RTM_GETROUTE, without keeping them.
  Result<> dump(int type, const Visitor& visit);

  // From then on the socket is only for notifications, which wait in a buffer of that size.
  Result<> subscribe(int group, Bytes buffer);
  // Reads all that wait. If the buffer has overflowed, it then fails with ENOBUFS.
  Result<> read_notifications(const Visitor& visit);

  int fd() const;

 private:
  explicit Socket(Owned<nl_sock> socket) : socket_(std::move(socket)) {}

  Result<> exchange(nl_msg* message, const Visitor& visit);
  Result<bool> receive(const Visitor& visit);

  Owned<nl_sock> socket_;
};

}  // namespace minion::netlink
