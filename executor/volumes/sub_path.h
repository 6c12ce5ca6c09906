#pragma once

#include "common/kube/pod_spec.h"

namespace minion::executor {

// Expands a subPathExpr, and refuses a path whose very spelling leaves the volume. No I/O.
Result<std::string> sub_path_of(const kube::VolumeMount& mount, const StringMap& variables);

}  // namespace minion::executor
