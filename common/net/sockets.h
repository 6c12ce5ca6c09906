// The socket calls that take an address.
#pragma once

#include <netinet/in.h>

#include <array>

#include "common/base/files.h"
#include "common/net/address.h"

namespace minion {

// Holds any datagram.
using DatagramBuffer = std::array<char, 65536>;

sockaddr_in to_sockaddr(const Address& address);
Address from_sockaddr(const sockaddr_in& address);

// Non-blocking, for TCP or UDP. Like the calls below, it leaves the reason for a failure in errno.
Fd open_socket(Protocol protocol);
bool set_option(const Fd& socket, int level, int option, int value);
bool bind_to(const Fd& socket, const Address& address);
bool begin_connect(const Fd& socket, const Address& address);

}  // namespace minion
