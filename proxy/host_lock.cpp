#include "proxy/host_lock.h"

#include <cerrno>

#include "common/net/sockets.h"

namespace minion::proxy {

Result<Fd> try_host_lock() {
  Fd lock = open_socket(kHostLock.protocol);
  if (lock && set_option(lock, IPPROTO_IP, IP_FREEBIND, 1) && bind_to(lock, kHostLock.address)) {
    return lock;
  }
  if (errno == EADDRINUSE) return Fd();
  return fail_errno("cannot take the proxy's lock, which is the port {}", kHostLock);
}

}  // namespace minion::proxy
