// One end of a TCP or UDP connection, as numbers.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/net/ipv4.h"

namespace minion {

using Port = std::uint16_t;

struct Address {
  Ipv4 ip;
  Port port = 0;

  std::string str() const;
  auto operator<=>(const Address&) const = default;
};

// The values are those of the IP header.
enum class Protocol : std::uint8_t { kTcp = 6, kUdp = 17, kSctp = 132 };

std::string_view to_string(Protocol protocol);  // "TCP"

}  // namespace minion

template <>
struct fmt::formatter<minion::Address> : minion::FormatByStr {};
