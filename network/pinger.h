// Sends ICMP echo requests, and hears their replies.
#pragma once

#include <functional>
#include <memory>

#include "common/base/loop.h"
#include "network/peer_checks.h"

namespace minion::network {

class Pinger {
 public:
  using OnReply = std::function<void(Ipv4 target, bool had_next_hop)>;

  static Result<std::unique_ptr<Pinger>> open(Loop& loop, OnReply on_reply);

  // With no source, the kernel chooses one. A ping that cannot be sent just gets no reply.
  void send(const Ping& ping, Ipv4 source) const;

 private:
  Pinger(Loop& loop, Fd socket, OnReply on_reply);

  void receive();

  Fd socket_;
  std::uint16_t id_;
  OnReply on_reply_;
  FdWatch watch_;
};

}  // namespace minion::network
