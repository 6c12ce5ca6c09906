// The order in which connections are served until they are authorized. No I/O.
//
// Only a few can be in their handshake at once, since each takes memory. The rest wait here, and
// not in the kernel's backlog, where a health check would be stuck behind every stalled client.
// The host with the fewest handshakes goes first, and of its connections the newest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/time.h"

namespace minion::executor::server {

class AcceptQueue {
 public:
  static constexpr std::size_t kMostStarted = 48;
  static constexpr std::size_t kMostWaiting = 192;
  // After this a connection must make room for a newer one, even of its own host.
  static constexpr Duration kPatience = 2s;

  using Number = std::uint64_t;

  Number add(std::string host);
  // For a connection that has been authorized or closed.
  void remove(Number connection);

  struct Step {
    std::optional<Number> close;
    std::optional<Number> start;
  };
  // Call it after each add(), and again while any connection waits.
  Step next(TimePoint now);

 private:
  struct Connection {
    std::string host;
    TimePoint started;
  };
  using Connections = std::map<Number, Connection>;

  std::optional<Number> choose_to_displace(Number newcomer, TimePoint now) const;

  Connections waiting_;
  Connections started_;
  Number added_ = 0;
};

}  // namespace minion::executor::server
