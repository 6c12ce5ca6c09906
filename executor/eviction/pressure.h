// A node's pressure conditions, and the pods that it turns away because of them. No I/O.
#pragma once

#include <optional>
#include <string>

#include "common/kube/pod_spec.h"

namespace minion::executor {

struct Pressure {
  bool memory = false;
  bool disk = false;
  bool pids = false;

  bool operator==(const Pressure&) const = default;
};

// Whether a pod is exempt from eviction, and admitted under any pressure.
bool is_critical(const kube::PodSpec& pod, bool is_static);

// The message with which a kubelet under that pressure rejects a new pod, if it does.
std::optional<std::string> refusal_under(Pressure pressure, const kube::PodSpec& pod);

}  // namespace minion::executor
