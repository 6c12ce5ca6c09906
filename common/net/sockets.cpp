#include "common/net/sockets.h"

#include <sys/socket.h>

#include <cerrno>

namespace minion {

sockaddr_in to_sockaddr(const Address& address) {
  return {AF_INET, htons(address.port), {htonl(address.ip.bits)}, {}};
}

Address from_sockaddr(const sockaddr_in& address) {
  return {{ntohl(address.sin_addr.s_addr)}, ntohs(address.sin_port)};
}

Fd open_socket(Protocol protocol) {
  const int type = protocol == Protocol::kTcp ? SOCK_STREAM : SOCK_DGRAM;
  return Fd(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

bool set_option(const Fd& socket, int level, int option, int value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

bool bind_to(const Fd& socket, const Address& address) {
  const sockaddr_in raw = to_sockaddr(address);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&raw), sizeof raw) == 0;
}

bool begin_connect(const Fd& socket, const Address& address) {
  const sockaddr_in raw = to_sockaddr(address);
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&raw), sizeof raw) == 0 ||
         errno == EINPROGRESS;
}

}  // namespace minion
