#include "common/net/address.h"

namespace minion {

std::string Address::str() const {
  return fmt::format("{}:{}", ip, port);
}

std::string_view to_string(Protocol protocol) {
  if (protocol == Protocol::kSctp) return "SCTP";
  return protocol == Protocol::kTcp ? "TCP" : "UDP";
}

}  // namespace minion
