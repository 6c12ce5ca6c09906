// The values of --pod-network. Any other names a Docker network.
#pragma once

#include <string_view>

namespace minion::network {

constexpr std::string_view kDefaultNetwork = "bridge";  // Docker's own name for it.
constexpr std::string_view kRoutedNetwork = "routed";

}  // namespace minion::network
