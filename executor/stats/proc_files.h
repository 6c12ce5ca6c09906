// Reads figures out of the texts of /proc. No I/O.
#pragma once

#include "executor/stats/stats.h"

namespace minion::executor::stats {

struct MachineTexts {
  std::string stat;
  std::string meminfo;
  std::string vmstat;
};

// The machine's figures come from these, since cgroup v2's root counts no memory.
std::optional<MachineStats> parse_machine(const MachineTexts& texts, Duration clock_tick,
                                          WallTime now);

// A pod may make any number of interfaces, and each would add eight series.
constexpr std::size_t kMostInterfaces = 32;

// Takes /proc/PID/net/dev. It leaves out the loopback, and the host's ends of containers' links.
std::vector<InterfaceStats> parse_interfaces(std::string_view net_dev);

// Takes /proc/partitions, and gives names such as "/dev/sda1".
std::map<dev_t, std::string> parse_device_names(std::string_view partitions);

}  // namespace minion::executor::stats
