// Addresses as numbers. Nothing else from the API server reaches a rule, a route or a socket.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/id.h"
#include "common/base/result.h"
#include "common/contract/port_ranges.h"
#include "common/net/address.h"

namespace minion::proxy {

// What a client dials.
struct Frontend {
  Address address;
  Protocol protocol = Protocol::kTcp;

  std::string str() const;  // "10.96.0.1:443/TCP"
  auto operator<=>(const Frontend&) const = default;
};

using contract::PortRanges;

}  // namespace minion::proxy

template <>
struct fmt::formatter<minion::proxy::Frontend> : minion::FormatByStr {};
