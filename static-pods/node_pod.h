// What a node makes of a manifest, as the kubelet does.
#pragma once

#include <string_view>

#include "common/kube/pod.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

constexpr std::string_view kConfigHashAnnotation = "kubernetes.io/config.hash";
constexpr std::string_view kConfigSourceAnnotation = "kubernetes.io/config.source";

// The pod to run: NAME-NODE, bound to the node. Its UID, which is also its config.hash, is a hash
// of the pod's content and the node's name. Formatting, the order of keys and the file's name have
// no part in it, and it is the same in every release.
kube::Pod pod_on_node(const Manifest& manifest, std::string_view node_name);

// The body that creates that pod's mirror. Its kube::kMirrorAnnotation is the UID above.
Json mirror_pod(const Manifest& manifest, std::string_view node_name, const kube::Uid& node_uid);

}  // namespace minion::static_pods
