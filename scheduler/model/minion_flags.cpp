#include "scheduler/model/minion_flags.h"

#include <utility>

#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "scheduler/model/find_in.h"

namespace minion::scheduler {

StringMap flags_in(const std::vector<std::string>& arguments) {
  StringMap flags;
  std::string* awaits_value = nullptr;
  for (const std::string& word : arguments) {
    if (!word.starts_with("--")) {
      if (awaits_value != nullptr) *std::exchange(awaits_value, nullptr) = word;
      continue;
    }
    const std::size_t equals = word.find('=');
    std::string& value = flags[word.substr(2, equals - 2)];
    value = equals == std::string::npos ? "true" : word.substr(equals + 1);
    awaits_value = equals == std::string::npos ? &value : nullptr;
  }
  return flags;
}

bool NetworkMode::agrees_with(const NetworkMode& other) const {
  return host_port_endpoints == other.host_port_endpoints &&
         contract::address_space_of(network) == contract::address_space_of(other.network);
}

NetworkMode network_mode_in(const StringMap& flags) {
  const std::string* network = find_in(flags, "pod-network");
  const std::string* host_ports = find_in(flags, "host-port-endpoints");
  return {network != nullptr ? *network : std::string(contract::kBridgeNetwork),
          host_ports == nullptr || (to_lower(*host_ports) != "false" && *host_ports != "0")};
}

}  // namespace minion::scheduler
