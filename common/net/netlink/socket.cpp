#include "common/net/netlink/socket.h"

#include <arpa/inet.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <thread>

#include <netlink/msg.h>
#include <netlink/netfilter/ct.h>
#include <netlink/netlink.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>
#include <netlink/route/rule.h>

namespace minion::netlink {
namespace {

// The kernel makes no datagram larger. Without a size, libnl peeks at each before it reads it.
constexpr std::size_t kLargestDatagram = 32768;

Failure errno_failure(int number) {
  return fail(Error{.message = std::strerror(number), .code = errno_code(number)});
}

// For a libnl call that has just failed with `code`, because a system call did.
Failure libnl_failure(int code) {
  return errno != 0 ? errno_failure(errno) : fail("{}", nl_geterror(code));
}

// What libnl's callbacks learn during one call of nl_recvmsgs().
struct Reception {
  const Socket::Visitor& visit;
  bool ended = false;
  int error = 0;

  static int on_message(nl_msg* message, void* self) {
    if (const auto& visit = static_cast<Reception*>(self)->visit) visit(message);
    return NL_OK;
  }

  // An acknowledgement and the end of a dump both begin with 0, or with a negated errno.
  static int on_end(nl_msg* message, void* self) {
    int code = 0;
    const nlmsghdr* header = nlmsg_hdr(message);
    if (nlmsg_datalen(header) >= static_cast<int>(sizeof code)) {
      std::memcpy(&code, nlmsg_data(header), sizeof code);
    }
    static_cast<Reception*>(self)->end(code);
    return NL_STOP;
  }

  static int on_error(sockaddr_nl* /*sender*/, nlmsgerr* refusal, void* self) {
    static_cast<Reception*>(self)->end(refusal->error);
    return NL_STOP;
  }

  void end(int code) {
    ended = true;
    error = code < 0 ? -code : 0;
  }
};

int carry_on(nl_msg* /*message*/, void* /*unused*/) {
  return NL_OK;
}

}  // namespace

void Release::operator()(nfnl_ct* entry) const {
  nfnl_ct_put(entry);
}
void Release::operator()(nl_addr* address) const {
  nl_addr_put(address);
}
void Release::operator()(nl_msg* message) const {
  nlmsg_free(message);
}
void Release::operator()(nl_sock* socket) const {
  nl_socket_free(socket);
}
void Release::operator()(rtnl_link* link) const {
  rtnl_link_put(link);
}
void Release::operator()(rtnl_route* route) const {
  rtnl_route_put(route);
}
void Release::operator()(rtnl_rule* rule) const {
  rtnl_rule_put(rule);
}

void* detail::parse_object(nl_msg* message) {
  nl_object* parsed = nullptr;
  const auto keep = [](nl_object* object, void* result) {
    nl_object_get(object);
    *static_cast<nl_object**>(result) = object;
  };
  // libnl's parsers register themselves, and a static link has only those whose files are used.
  invariant(nl_msg_parse(message, keep, &parsed) != -NLE_MSGTYPE_NOSUPPORT,
            "libnl's parser for this message is linked");
  return parsed;
}

Owned<nl_addr> to_nl_addr(const Subnet& subnet) {
  const std::uint32_t bits = htonl(subnet.first.bits);
  auto address = own(nl_addr_build(AF_INET, &bits, sizeof bits));
  nl_addr_set_prefixlen(address.get(), subnet.length);
  return address;
}

Owned<nl_addr> to_nl_addr(Ipv4 ip) {
  return to_nl_addr(Subnet{ip, 32});
}

Subnet to_subnet(const nl_addr* address) {
  std::uint32_t bits = 0;
  if (address == nullptr || nl_addr_get_len(address) != sizeof bits) return {};
  std::memcpy(&bits, nl_addr_get_binary_addr(address), sizeof bits);
  return {Ipv4{ntohl(bits)}, static_cast<std::uint8_t>(nl_addr_get_prefixlen(address))};
}

Result<Socket> Socket::open(int protocol) {
  auto socket = own(nl_socket_alloc());
  errno = 0;
  if (const int code = nl_connect(socket.get(), protocol); code < 0) {
    return fail(libnl_failure(code).value(), "cannot open a netlink socket");
  }
  nl_socket_set_msg_buf_size(socket.get(), kLargestDatagram);
  // Notifications have no sequence numbers, and a socket has one request at a time.
  nl_socket_disable_seq_check(socket.get());
  nl_socket_disable_auto_ack(socket.get());
  // A table that changes during a dump is no failure, since every caller looks again later.
  nl_socket_modify_cb(socket.get(), NL_CB_DUMP_INTR, NL_CB_CUSTOM, carry_on, nullptr);
  return Socket(std::move(socket));
}

Result<Socket> Socket::open_in(int network_namespace, int protocol) {
  std::optional<Result<Socket>> opened;
  // setns moves only the calling thread, and this one ends at once.
  std::thread([&] {
    opened = setns(network_namespace, CLONE_NEWNET) == 0
                 ? open(protocol)
                 : fail_errno("cannot enter the network namespace");
  }).join();
  return std::move(*opened);
}

int Socket::fd() const {
  return nl_socket_get_fd(socket_.get());
}

Result<> Socket::request(Owned<nl_msg> message, const Visitor& visit_reply) {
  nlmsg_hdr(message.get())->nlmsg_flags |= NLM_F_ACK;
  return exchange(message.get(), visit_reply);
}

Result<> Socket::dump(int type, const Visitor& visit) {
  const auto message = own(nlmsg_alloc_simple(type, NLM_F_DUMP));
  // Padded with zeros, this is also netfilter's header.
  rtgenmsg family{AF_INET};
  nlmsg_append(message.get(), &family, sizeof family, NLMSG_ALIGNTO);
  return exchange(message.get(), visit);
}

Result<> Socket::exchange(nl_msg* message, const Visitor& visit) {
  errno = 0;
  if (const int code = nl_send_auto(socket_.get(), message); code < 0) return libnl_failure(code);
  for (;;) {
    const Result<bool> ended = receive(visit);
    if (!ended) return fail(ended.error());
    if (*ended) return {};
  }
}

// Reads at least one datagram, and says whether the answer to a request has ended.
Result<bool> Socket::receive(const Visitor& visit) {
  Reception reception{visit};
  nl_sock* const socket = socket_.get();
  nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, Reception::on_message, &reception);
  nl_socket_modify_cb(socket, NL_CB_ACK, NL_CB_CUSTOM, Reception::on_end, &reception);
  nl_socket_modify_cb(socket, NL_CB_FINISH, NL_CB_CUSTOM, Reception::on_end, &reception);
  nl_socket_modify_err_cb(socket, NL_CB_CUSTOM, Reception::on_error, &reception);
  errno = 0;
  const int code = nl_recvmsgs_default(socket);
  if (reception.error != 0) return errno_failure(reception.error);
  if (code < 0) return libnl_failure(code);
  return reception.ended;
}

Result<> Socket::subscribe(int group, Bytes buffer) {
  // Only a privileged process may go beyond the sysctl rmem_max, which libnl's call respects.
  const int size = static_cast<int>(buffer.count);
  if (setsockopt(fd(), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) != 0) {
    nl_socket_set_buffer_size(socket_.get(), size, 0);
  }
  errno = 0;
  int code = nl_socket_set_nonblocking(socket_.get());
  if (code == 0) code = nl_socket_add_membership(socket_.get(), group);
  return code < 0 ? libnl_failure(code) : Result<>();
}

Result<> Socket::read_notifications(const Visitor& visit) {
  Result<> outcome;
  for (;;) {
    const Result<bool> read = receive(visit);
    if (read) continue;
    if (read.error().is_errno(EAGAIN)) return outcome;
    outcome = fail(read.error());
    if (!read.error().is_errno(ENOBUFS)) return outcome;
  }
}

}  // namespace minion::netlink
