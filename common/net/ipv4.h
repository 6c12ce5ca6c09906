// IPv4 addresses and ranges as numbers, which is all that may reach a rule, a route or a socket.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/id.h"

namespace minion {

struct Ipv4 {
  std::uint32_t bits = 0;  // In the host's byte order.

  static std::optional<Ipv4> parse(const std::string& text);

  // False for 0.0.0.0/8, loopback, link-local, multicast and above.
  bool is_ordinary() const;
  bool is_loopback() const { return bits >> 24U == 127; }
  std::string str() const;
  auto operator<=>(const Ipv4&) const = default;
};

struct Subnet {
  Ipv4 first;
  std::uint8_t length = 0;

  // "10.244.1.0/24". Bits beyond the length are dropped.
  static std::optional<Subnet> parse(const std::string& text);

  // The subnet of that length which has the address.
  static Subnet around(Ipv4 ip, std::uint8_t length);

  Ipv4 last() const;
  bool contains(Ipv4 ip) const { return first <= ip && ip <= last(); }
  bool overlaps(const Subnet& other) const;
  std::string str() const;
  auto operator<=>(const Subnet&) const = default;
};

}  // namespace minion

template <>
struct fmt::formatter<minion::Ipv4> : minion::FormatByStr {};
template <>
struct fmt::formatter<minion::Subnet> : minion::FormatByStr {};
