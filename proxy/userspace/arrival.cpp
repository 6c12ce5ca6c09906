#include "proxy/userspace/arrival.h"

#include <sys/socket.h>

#include <cstring>

namespace minion::proxy {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> bytes{};
};

int interface_in(const msghdr& message) {
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != IP_PKTINFO) return 0;
  in_pktinfo info{};
  std::memcpy(&info, CMSG_DATA(header), sizeof info);
  return info.ipi_ifindex;
}

}  // namespace

int interface_of(const Fd& connection) {
  ControlBuffer control;
  socklen_t size = sizeof control;
  if (getsockopt(connection.get(), IPPROTO_IP, IP_PKTOPTIONS, &control, &size) != 0) return 0;
  return interface_in({.msg_control = &control, .msg_controllen = size});
}

std::optional<Datagram> read_datagram(const Fd& listener, DatagramBuffer& buffer) {
  sockaddr_in peer{};
  iovec space{buffer.data(), buffer.size()};
  ControlBuffer control;
  msghdr message{.msg_name = &peer,
                 .msg_namelen = sizeof peer,
                 .msg_iov = &space,
                 .msg_iovlen = 1,
                 .msg_control = &control,
                 .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(listener.get(), &message, 0);
  if (size < 0) return std::nullopt;
  return Datagram{{from_sockaddr(peer), interface_in(message)},
                  {buffer.data(), static_cast<std::size_t>(size)}};
}

}  // namespace minion::proxy
