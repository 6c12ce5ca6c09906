// What a pod's quality of service class means for its containers. No I/O.
#pragma once

#include "common/kube/pod_spec.h"

namespace minion::executor {

enum class QosClass { kBestEffort, kBurstable, kGuaranteed };

// If the pod has resources of its own, they alone decide.
QosClass qos_class(const kube::PodSpec& pod);

// The kubelet's oom_score_adj for a container on a node with that much memory. When memory runs
// out the kernel then takes BestEffort containers first, next those that are furthest above their
// requests, and Guaranteed ones last.
int oom_score_adj(const kube::PodSpec& pod, const kube::Container& container, Bytes capacity);

}  // namespace minion::executor
