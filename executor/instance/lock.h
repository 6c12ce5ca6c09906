// The lock that gives a root directory to one executor, and shows others that its instance lives.
#pragma once

#include <string>

#include "common/base/files.h"
#include "executor/instance/instance.h"

namespace minion::executor {

// From the environment that a Mesos agent gives its executors. Empty without Mesos.
Result<std::string> find_mesos_container_id();

// Makes the root directory, since its real path is what names an instance without Mesos.
Result<Instance> identify_instance(const std::string& root_dir, const std::string& runtime_dir,
                                   std::string mesos_container_id);

// Whether the text can be one part of a path, and of a container's name.
bool is_instance_id(std::string_view text);

// Takes the instance's lock, for as long as the descriptor is open, and makes its directories.
Result<Fd> lock_instance(const Instance& instance);

// What an instance's root directory says about it.
enum class LockState {
  kHeld,       // Its supervisor or its executor runs.
  kAbandoned,  // Neither does.
  kTakenOver,  // The directory is another instance's now.
  kUnknown,    // The directory is gone, or out of our sight.
};
LockState read_lock_state(const Instance& instance);

}  // namespace minion::executor
