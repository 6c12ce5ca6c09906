#include "common/net/port_lock.h"

#include <cerrno>

#include "common/net/sockets.h"

namespace minion {

Result<Fd> try_port_lock(const Address& lock) {
  Fd socket = open_socket(Protocol::kUdp);
  if (socket && set_option(socket, IPPROTO_IP, IP_FREEBIND, 1) && bind_to(socket, lock)) {
    return socket;
  }
  if (errno == EADDRINUSE) return Fd();
  return fail_errno("cannot take the lock that is the port {}/UDP", lock);
}

}  // namespace minion
