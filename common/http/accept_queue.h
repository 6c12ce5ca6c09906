// Decides which of a server's connections are served until they are authorized. No I/O.
//
// Only a few can be in their handshake at once, since each takes memory. The rest wait here, and
// not in the kernel's backlog, where a health check would be stuck behind every stalled client.
// The host with the fewest handshakes goes first, and among its connections the newest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/time.h"

namespace minion::http {

// A newer connection has a higher one.
using ConnectionId = std::uint64_t;

class AcceptQueue {
 public:
  static constexpr std::size_t kMostStarted = 48;
  static constexpr std::size_t kMostWaiting = 192;
  // A connection that has been served for this long must make room for a newer one, even one of its
  // own host.
  static constexpr Duration kGracePeriod = 2s;

  void add(ConnectionId connection, std::string host);
  // For a connection that has been authorized or closed.
  void remove(ConnectionId connection);

  struct Step {
    std::optional<ConnectionId> close;
    std::optional<ConnectionId> start;
  };
  // Call it after each add(), and again while any connection waits.
  Step next(TimePoint now);

  bool is_waiting(ConnectionId connection) const { return waiting_.contains(connection); }
  bool has_waiting() const { return !waiting_.empty(); }

 private:
  struct Connection {
    std::string host;
    TimePoint started;
  };
  using Connections = std::map<ConnectionId, Connection>;

  std::optional<ConnectionId> choose_to_displace(ConnectionId newcomer, TimePoint now) const;

  Connections waiting_;
  Connections started_;
};

}  // namespace minion::http
