#include "common/kube/claims.h"

#include <algorithm>

namespace minion::kube {

bool PersistentVolume::is_on(const Meta& node) const {
  return !nodes || std::any_of(nodes->begin(), nodes->end(),
                               [&](const NodeTerm& term) { return term.matches(node); });
}

VolumeClaim decode_volume_claim(JsonView object) {
  const bool bound = object["status"]["phase"].text() == "Bound";
  const std::vector<std::string> modes = object["spec"]["accessModes"].strings();
  return {decode_meta(object), bound ? object["spec"]["volumeName"].string() : "",
          std::count(modes.begin(), modes.end(), "ReadWriteOncePod") > 0};
}

PersistentVolume decode_persistent_volume(JsonView object) {
  const JsonView spec = object["spec"];
  PersistentVolume volume{.meta = decode_meta(object),
                          .claim = Uid(spec["claimRef"]["uid"].string())};
  if (const JsonView local = spec["local"]) {
    volume.directory = {local["path"].string(), "Directory"};
    volume.is_local = true;
  } else if (const JsonView host = spec["hostPath"]) {
    volume.directory = {host["path"].string(), host["type"].string()};
  } else {
    volume.unsupported = "a source other than local or hostPath";
  }
  if (const std::string mode = spec["volumeMode"].string("Filesystem"); mode != "Filesystem") {
    volume.unsupported = "volumeMode " + mode;
  }
  if (spec["mountOptions"].size() > 0) volume.unsupported = "mountOptions";
  if (const JsonView required = spec["nodeAffinity"]["required"]) {
    volume.nodes = required["nodeSelectorTerms"].map(decode_node_term);
  }
  return volume;
}

Result<> check_claim(std::string_view name, const VolumeClaim* claim,
                     const PersistentVolume* volume) {
  if (claim == nullptr) return fail("persistentvolumeclaim \"{}\" not found", name);
  if (claim->volume.empty() || volume == nullptr || volume->claim != claim->meta.uid) {
    return fail("persistentvolumeclaim \"{}\" is not bound to a volume", name);
  }
  if (volume->unsupported.empty()) return {};
  return fail("persistentvolume \"{}\" of the claim \"{}\" has {}, which Minion does not support",
              volume->meta.name, name, volume->unsupported);
}

}  // namespace minion::kube
