// Where a connection or a datagram has come from. Its listener must have the option IP_PKTINFO.
#pragma once

#include <optional>

#include "common/net/sockets.h"

namespace minion::proxy {

struct Arrival {
  Address client;
  int interface = 0;  // The index of the one that it came through.
};

// For a socket that has just been accepted. It is zero if the kernel does not say.
int interface_of(const Fd& connection);

struct Datagram {
  Arrival arrival;
  std::string_view bytes;  // They are in the caller's buffer.
};

std::optional<Datagram> read_datagram(const Fd& listener, DatagramBuffer& buffer);

}  // namespace minion::proxy
