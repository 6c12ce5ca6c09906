// The kernel's table of tracked connections.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "common/base/result.h"
#include "common/net/ipv4.h"

namespace minion::netlink {

struct ConntrackEntry {
  Ipv4 client;
  // Where the client sent its first packet.
  Ipv4 original_destination;
  std::uint16_t original_port = 0;
  // Where replies come from, which differs if the destination was translated.
  Ipv4 reply_source;
  std::uint16_t reply_port = 0;
  std::uint32_t mark = 0;
};

// Looks at each IPv4 entry of one protocol, such as IPPROTO_UDP, or else of all. One failure stops
// nothing else.
Result<> delete_conntrack_entries(std::optional<std::uint8_t> ip_protocol,
                                  const std::function<bool(const ConntrackEntry&)>& should_delete);

}  // namespace minion::netlink
