// Decides which peers to ping, which of them are unreachable, and which can do without the tunnel.
// It does no I/O.
//
// A ping goes from this host's address in its range to the peer's address in its own, so it meets
// what pods' packets meet. The peer's kernel answers, whether or not its minion runs.
//
// A cloud's network drops packets between pod addresses even on one link. So a peer on this link is
// first reached through the tunnel, and directly only for as long as pings come back that way.
#pragma once

#include <set>

#include "network/route_plan.h"

namespace minion::network {

struct Ping {
  Ipv4 target;
  std::optional<Ipv4> next_hop;  // In place of the route's.

  bool operator==(const Ping&) const = default;
};

class PeerChecks {
 public:
  static constexpr Duration kRetryInterval = 500ms;

  // `direct` has the ranges to which the kernel has direct routes. A peer that is new here keeps
  // such a route, so that a restart changes no path.
  void set_peers(const Routes& routes, const std::set<Subnet>& direct, TimePoint now);

  // Call it every kRetryInterval at most. It gives a bounded number.
  std::vector<Ping> take_due(TimePoint now);
  void answered(Ipv4 target, bool sent_directly, TimePoint now);
  TimePoint next_due() const;

  // Makes those routes direct that have proved to work so.
  void choose_paths(Routes& routes) const;
  // Whether choose_paths() would now do otherwise than at the last call of this.
  bool take_path_change() { return std::exchange(paths_changed_, false); }

  // Whether every peer has either answered or been found unreachable.
  bool is_conclusive() const;
  std::vector<PeerRoute> unreachable() const;

 private:
  struct Check {
    PeerRoute route;
    bool direct = false;
    bool heard = false;
    int misses = 0;  // Pings since the last answer.
    TimePoint due;
  };

  void set_direct(Check& check, bool direct);

  std::map<Ipv4, Check> checks_;  // By the target.
  bool paths_changed_ = false;
};

}  // namespace minion::network
