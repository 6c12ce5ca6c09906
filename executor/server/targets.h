// Which pod and which container a call means. No I/O.
#pragma once

#include <vector>

#include "executor/runtime/container.h"
#include "executor/server/calls.h"
#include "executor/server/node_pod.h"

namespace minion::executor::server {

// A pod that is going may share its name with one that has come.
Result<NodePod> choose_pod(const std::vector<NodePod>& pods, const Target& target);

struct Chosen {
  ContainerId id;
  bool tty = false;
  bool open_stdin = false;
};

// Clients look for the kubelet's words in these refusals.
Result<Chosen> choose_log(const NodePod& pod, const std::string& container, bool previous);
Result<Chosen> choose_running(const NodePod& pod, const std::string& container);

}  // namespace minion::executor::server
