// The bridges that have pods behind them. To the proxy, clients on any other interface are outside.
//
// An executor that uses a network of the operator's leaves an empty file, named after its bridge,
// in the runtime directory. A host's minions share that, so whichever proxy serves sees them all.
#pragma once

#include <set>
#include <string>

#include "common/base/result.h"

namespace minion {

// The bridge on which the first release put the pods of --pod-network=routed. Without Mesos such
// pods outlive an upgrade.
constexpr std::string_view kRoutedBridge = "minion0";

// Each name is safe between quotes in a rule.
using PodBridges = std::set<std::string, std::less<>>;

// Docker's own and the routed one, which need no file.
PodBridges usual_pod_bridges();

Result<> announce_pod_bridge(const std::string& runtime_dir, const std::string& name);
PodBridges read_pod_bridges(const std::string& runtime_dir);

}  // namespace minion
