// Addresses as numbers. Nothing else from the API server reaches a rule, a route or a socket.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/id.h"
#include "common/base/result.h"
#include "common/net/address.h"

namespace minion::proxy {

// What a client dials.
struct Frontend {
  Address address;
  Protocol protocol = Protocol::kTcp;

  std::string str() const;  // "10.96.0.1:443/TCP"
  auto operator<=>(const Frontend&) const = default;
};

class PortRanges {
 public:
  // "31000-32000,8080", with or without the brackets that Mesos writes.
  static Result<PortRanges> parse(std::string_view text);

  bool contains(Port port) const;
  std::string str() const;
  bool operator==(const PortRanges&) const = default;

 private:
  std::vector<std::pair<Port, Port>> ranges_;
};

}  // namespace minion::proxy

template <>
struct fmt::formatter<minion::proxy::Frontend> : minion::FormatByStr {};
