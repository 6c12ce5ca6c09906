// Carries datagrams. Each flow, which is one client socket's traffic to one frontend, has a socket
// of its own towards its backend.
#pragma once

#include <list>
#include <map>

#include "common/base/loop.h"
#include "proxy/userspace/balancer.h"

namespace minion::proxy {

class UdpRelay {
 public:
  UdpRelay(Loop& loop, Balancer& balancer, Duration idle_timeout)
      : loop_(loop), balancer_(balancer), idle_timeout_(idle_timeout), timer_(loop) {}

  // Answers leave through `listener`, which must stay open until its flows are dropped.
  void forward(const Fd& listener, const Caller& caller, Port port, std::string_view datagram);

  // Drops the flows whose backend the balancer no longer offers them.
  void drop_stale(const Frontend& frontend);
  void drop_all(const Frontend& frontend);

 private:
  using Key = std::pair<Frontend, Address>;

  struct Flow {
    Flow(Loop& loop, Fd connected) : socket(std::move(connected)), watch(loop, socket.get()) {}

    Key key;
    Caller caller;
    Address backend;
    TimePoint last_active;
    Fd socket;
    FdWatch watch;
  };
  using Flows = std::list<Flow>;

  Flows::iterator open(const Fd& listener, const Caller& caller, const Key& key);
  void answer(const Fd& listener, Flows::iterator flow);
  void touch(Flows::iterator flow);
  void drop(Flows::iterator flow);
  void drop_if(const Frontend& frontend, const std::function<bool(const Flow&)>& unwanted);
  void drop_idle();

  Loop& loop_;
  Balancer& balancer_;
  const Duration idle_timeout_;
  Flows flows_;  // The longest idle is first.
  std::map<Key, Flows::iterator> by_key_;
  Timer timer_;
};

}  // namespace minion::proxy
