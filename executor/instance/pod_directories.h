// Where pods' directories are on a host. An agent's sandboxes are at
//   WORK_DIR/slaves/AGENT/frameworks/FRAMEWORK/executors/EXECUTOR/runs/CONTAINER
#pragma once

#include <map>
#include <string>
#include <vector>

#include "executor/instance/instance.h"

namespace minion::executor {

// Instance::inherited_dir for a minion in that sandbox. It depends only on the framework and on the
// agent's work directory, since a reboot may change all the other parts of the path.
std::string inherited_dir_of(const std::string& host_dir, const std::string& sandbox);

// The names in the directory that are pods' UIDs. Anything else there is not ours to remove.
std::vector<std::string> list_pod_directories(const std::string& directory);

// Earlier versions kept a pod's directory in its root directory. For each pod that has one there
// and none in disk_dir(), this gives the latest such minion of this framework on this agent. Its
// disk_dir() has the pod's directory.
std::map<std::string, Instance> find_pods_in_sandboxes(const Instance& self);

}  // namespace minion::executor
