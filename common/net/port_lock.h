// A lock on a job that only one process in a network namespace may do.
//
// The lock is a bound UDP port, on which nothing is read. Unlike a file it belongs to the network
// namespace, whatever directories a process sees; unlike an abstract socket it takes privilege.
#pragma once

#include "common/base/files.h"
#include "common/net/address.h"

namespace minion {

constexpr Address kProxyLock{{0x7f00004d}, 4};
constexpr Address kPodNetworkLock{{0x7f00004d}, 5};

// Gives no descriptor while another process holds the lock.
Result<Fd> try_port_lock(const Address& lock);

}  // namespace minion
