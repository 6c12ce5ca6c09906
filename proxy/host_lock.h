// The lock that lets only one proxy serve in a network namespace.
#pragma once

#include "common/base/files.h"
#include "proxy/address.h"

namespace minion::proxy {

// The lock is a bound port, on which nothing is read. Unlike a file it belongs to the network
// namespace, whatever directories a proxy sees; unlike an abstract socket it takes privilege.
constexpr Frontend kHostLock{{{0x7f00004d}, 4}, Protocol::kUdp};

// Gives no descriptor while another process holds the lock.
Result<Fd> try_host_lock();

}  // namespace minion::proxy
