// What a node reports about the machine that it runs on.
#pragma once

#include <string>

#include "common/contract/resources.h"

namespace minion::executor {

struct MachineInfo {
  contract::CpuAndMemory capacity;
  Bytes disk;
  std::string kernel_version;
  std::string os_image;
  std::string architecture;  // As Go spells it.
  std::string machine_id;
  std::string boot_id;
  std::string cgroup_version;  // "v1" or "v2". To Mesos a hybrid host has v1.
  bool has_recursive_read_only = false;
};

// The disk is the one that holds `root_dir`.
MachineInfo read_machine_info(const std::string& root_dir);

}  // namespace minion::executor
