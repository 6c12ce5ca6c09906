// Listening TCP sockets.
#pragma once

#include <string>

#include "common/base/files.h"

namespace minion::http {

// `address` is a numeric IPv4 or IPv6 address. Port 0 takes any that is free.
Result<Fd> open_listener(const std::string& address, int port);

int port_of(const Fd& socket);

struct AcceptedClient {
  Fd socket;         // Non-blocking.
  std::string host;  // The bytes of the client's IP address.
};

// Fails with EAGAIN if no client waits.
Result<AcceptedClient> accept_client(const Fd& listener);

}  // namespace minion::http
