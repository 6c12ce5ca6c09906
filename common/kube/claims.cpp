#include "common/kube/claims.h"

#include <algorithm>

namespace minion::kube {

bool PersistentVolume::is_on(const Meta& node) const {
  return !nodes || std::any_of(nodes->begin(), nodes->end(),
                               [&](const NodeTerm& term) { return term.matches(node); });
}

std::string PersistentVolume::host_path() const {
  if (const auto* local = std::get_if<LocalVolume>(&source)) return local->path;
  const auto* host = std::get_if<HostPathVolume>(&source);
  return host != nullptr ? host->path : "";
}

bool PersistentVolume::has_access_mode(std::string_view mode) const {
  return std::ranges::count(access_modes, mode) > 0;
}

Bytes decode_storage_size(JsonView amounts) {
  return decode_quantity(amounts["storage"]).value_or(Quantity()).bytes();
}

VolumeClaim decode_volume_claim(JsonView object) {
  const bool bound = object["status"]["phase"].text() == "Bound";
  const std::vector<std::string> modes = object["spec"]["accessModes"].strings();
  VolumeClaim claim{decode_meta(object), bound ? object["spec"]["volumeName"].string() : "",
                    std::count(modes.begin(), modes.end(), "ReadWriteOncePod") > 0};
  claim.controller = Uid(controller_of(object)["uid"].string());
  return claim;
}

PersistentVolume decode_persistent_volume(JsonView object) {
  const JsonView spec = object["spec"];
  const std::string mode = spec["volumeMode"].string("Filesystem");
  PersistentVolume volume{.meta = decode_meta(object),
                          .claim = Uid(spec["claimRef"]["uid"].string()),
                          .size = decode_storage_size(spec["capacity"]),
                          .is_block = mode == "Block",
                          .access_modes = spec["accessModes"].strings(),
                          .mount_options = spec["mountOptions"].strings()};
  if (const JsonView csi = spec["csi"]) {
    volume.source = decode_csi_volume(csi);
  } else if (const JsonView nfs = spec["nfs"]) {
    volume.source = decode_nfs_volume(nfs);
  } else if (const JsonView local = spec["local"]) {
    volume.source = LocalVolume{local["path"].string()};
  } else if (const JsonView host = spec["hostPath"]) {
    volume.source = HostPathVolume{host["path"].string(), host["type"].string()};
  } else {
    volume.unsupported = "a source other than csi, nfs, local or hostPath";
  }
  if (mode != "Filesystem" && !(volume.is_block && (spec["csi"] || spec["local"]))) {
    volume.unsupported = "volumeMode " + mode;
  }
  if (!volume.mount_options.empty() && (spec["local"] || spec["hostPath"])) {
    volume.unsupported = "mountOptions on a directory of the host's";
  }
  if (const JsonView required = spec["nodeAffinity"]["required"]) {
    volume.nodes = required["nodeSelectorTerms"].map(decode_node_term);
  }
  return volume;
}

Result<> check_claim_is_for(const Meta& pod, const ClaimVolume& wanted, const VolumeClaim* claim) {
  if (claim == nullptr && wanted.ephemeral) {
    return fail(
        "waiting for ephemeral volume controller to create the persistentvolumeclaim \"{}\"",
        wanted.claim);
  }
  if (claim == nullptr) return fail("persistentvolumeclaim \"{}\" not found", wanted.claim);
  if (!wanted.ephemeral || claim->controller == pod.uid) return {};
  return fail("PVC {} was not created for pod {} (pod is not owner)", claim->meta.key(), pod.key());
}

Result<> check_binding(const VolumeClaim& claim, const PersistentVolume* volume) {
  const std::string& name = claim.meta.name;
  if (claim.volume.empty() || volume == nullptr || volume->claim != claim.meta.uid) {
    return fail("persistentvolumeclaim \"{}\" is not bound to a volume", name);
  }
  if (volume->unsupported.empty()) return {};
  return fail("persistentvolume \"{}\" of the claim \"{}\" has {}, which Minion does not support",
              volume->meta.name, name, volume->unsupported);
}

}  // namespace minion::kube
