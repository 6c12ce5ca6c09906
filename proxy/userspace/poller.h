// Watches the relay's TCP sockets. The loop's own watches take a system call for each event, to be
// armed again, which is a large share of what relaying a small message costs.
#pragma once

#include <vector>

#include "common/base/loop.h"

namespace minion::proxy {

class SocketWatch;

class Poller {
 public:
  explicit Poller(Loop& loop);

 private:
  friend SocketWatch;

  void dispatch();
  SocketWatch* find(std::uint64_t token) const;

  Fd epoll_;
  FdWatch watch_;
  std::vector<SocketWatch*> watches_;  // By descriptor.
  std::uint32_t last_serial_ = 0;
};

// As FdWatch, but a callback comes only once the socket has been seen ready.
class SocketWatch {
 public:
  SocketWatch(Poller& poller, const Fd& socket);
  SocketWatch(const SocketWatch&) = delete;
  ~SocketWatch();

  // False if the kernel has no room to watch it.
  [[nodiscard]] bool on_ready(Callback readable, Callback writable);

 private:
  friend Poller;

  Poller& poller_;
  int socket_;
  // With a serial number, since a descriptor may be reused while events for it are at hand.
  std::uint64_t token_;
  std::uint32_t events_ = 0;
  Callback readable_;
  Callback writable_;
};

}  // namespace minion::proxy
