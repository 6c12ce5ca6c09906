// What should be reachable on this host: all that a data plane is told.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "proxy/address.h"

namespace minion::proxy {

// Sorted, and without repeats. With none, clients are refused.
using Backends = std::vector<Address>;

// In the order in which they win an address that several Services name.
enum class FrontendKind : std::uint8_t { kClusterIp, kNodePort, kExternalIp };

struct Route {
  FrontendKind kind = FrontendKind::kClusterIp;
  Backends backends;
  // Set by externalTrafficPolicy: Local. Clients outside this host get these instead.
  std::optional<Backends> outside_backends;
  std::chrono::seconds affinity{0};

  bool operator==(const Route&) const = default;
};

using RoutePointer = std::shared_ptr<const Route>;

// A null route withdraws its frontend.
using RouteChanges = std::map<Frontend, RoutePointer>;

// Clients beyond these are served without affinity.
constexpr std::size_t kMostStickyClients = 65536;

}  // namespace minion::proxy
