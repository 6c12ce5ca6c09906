// A client's TCP connection, and the proxy's own to a backend.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/base/loop.h"
#include "proxy/address.h"
#include "proxy/userspace/poller.h"
#include "proxy/userspace/pump.h"

namespace minion::proxy {

// For each backend's socket, and for listeners, whose clients inherit it.
void set_relay_options(const Fd& socket);

// Unless both peers close cleanly, both are reset, so that neither mistakes a truncated stream for
// a complete one.
class Connection {
 public:
  struct Setup {
    Fd client;
    Fd upstream;                    // Not yet connected.
    std::vector<Address> backends;  // To try, in order.
    Duration half_closed_timeout;
    std::function<void(const Address& backend)> on_connected;
    Callback on_ended;  // May destroy the connection. It is never called by the constructor.
  };

  Connection(Loop& loop, Poller& poller, PipePool& pipes, Setup setup);

 private:
  struct Side {
    Side(Poller& poller, Fd socket) : fd(std::move(socket)), watch(poller, fd) {}

    Fd fd;
    SocketWatch watch;
  };

  void try_next_backend();
  void finish_connecting();
  void run(Pump& pump, Side& source, Side& destination);
  bool update_watches();
  Duration idle_timeout() const;
  void watch_idleness();
  void end();

  Poller& poller_;
  Setup setup_;
  std::size_t attempts_ = 0;
  Side client_;
  std::optional<Side> backend_;
  Pump to_backend_;
  Pump to_client_;
  TimePoint last_active_;
  Timer timer_;
};

}  // namespace minion::proxy
