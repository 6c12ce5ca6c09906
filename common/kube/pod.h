#pragma once

#include "common/kube/meta.h"
#include "common/kube/pod_spec.h"
#include "common/kube/pod_status.h"

namespace minion::kube {

// On a mirror pod: the hash of the static pod that it shows.
constexpr std::string_view kMirrorAnnotation = "kubernetes.io/config.mirror";

struct Pod {
  Meta meta;
  PodSpec spec;
  PodStatus status;

  bool is_mirror() const { return meta.annotations.contains(kMirrorAnnotation); }
};

inline Pod decode_pod(JsonView pod) {
  Pod decoded{decode_meta(pod), decode_pod_spec(pod["spec"]), decode_pod_status(pod["status"])};
  for (Container& container : decoded.spec.containers) {
    if (SecurityProfile& profile = container.security.app_armor;
        profile.type == SecurityProfile::Type::kUnset) {
      profile = decode_app_armor_annotation(decoded.meta.annotations, container.name);
    }
  }
  for (Volume& volume : decoded.spec.volumes) {
    auto* claim = std::get_if<ClaimVolume>(&volume.source);
    if (claim != nullptr && claim->ephemeral) claim->claim = decoded.meta.name + "-" + volume.name;
  }
  return decoded;
}

inline std::string pod_path(const Meta& pod) {
  return object_path("api/v1", "pods", pod.ns, pod.name);
}

}  // namespace minion::kube
