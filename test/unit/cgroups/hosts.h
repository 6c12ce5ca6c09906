// What the kernel prints on the three kinds of host.
#pragma once

#include <string>

namespace minion::test {

inline const std::string kV1Mounts =
    "25 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
    "31 30 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
    "32 30 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "33 30 0:29 / /sys/fs/cgroup/freezer rw shared:11 master:2 - cgroup cgroup rw,freezer\n";
inline const std::string kHybridMounts =
    "29 30 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw,nsdelegate\n" + kV1Mounts;
inline const std::string kV2Mounts =
    "29 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
inline const std::string kV2LocalEventsMounts =
    "29 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,memory_localevents\n";

inline std::string v1_membership(const std::string& limits, const std::string& freezer) {
  return "4:memory:" + limits + "\n3:cpu,cpuacct:" + limits + "\n2:freezer:" + freezer +
         "\n1:name=systemd:/mesos_executors.slice\n0::/\n";
}

}  // namespace minion::test
