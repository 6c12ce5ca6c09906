// The parts of a security context that depend on the node.
#pragma once

#include "common/kube/pod_spec.h"

namespace minion::executor {

// The value of ContainerConfig::seccomp_profile. A Localhost profile is read from beneath
// `profile_root`.
Result<std::string> seccomp_profile(const kube::SecurityProfile& seccomp, bool confine_by_default,
                                    const std::string& profile_root);

Result<> check_app_armor(const kube::PodSpec& pod, bool host_has_it);

// Allows only those that cannot affect the host or another pod.
Result<> check_sysctls(const kube::PodSpec& pod);

}  // namespace minion::executor
