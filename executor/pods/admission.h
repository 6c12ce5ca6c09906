// What this node refuses to run. No I/O.
#pragma once

#include <string>

#include "common/kube/pod_spec.h"
#include "executor/runtime/container.h"

namespace minion::executor {

// Names each field that cannot be honoured, or gives nothing.
std::string refusal_of(const kube::PodSpec& pod, bool allow_privileged);

// Applies runAsNonRoot.
Result<> check_user(const kube::SecurityContext& security, const Image& image);

}  // namespace minion::executor
