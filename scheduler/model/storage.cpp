#include "scheduler/model/storage.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// The annotation is deprecated, but Kubernetes still gives it precedence over the field.
std::string storage_class_of(JsonView object) {
  return object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].string(
      object["spec"]["storageClassName"].text());
}

}  // namespace

bool StorageVolume::is_kept_for(const StorageClaim& wanted) const {
  return claim_key == wanted.meta.key() && (claim.empty() || claim == wanted.meta.uid);
}

bool StorageVolume::can_meet(const StorageClaim& wanted) const {
  const auto has_mode = [this](const std::string& mode) { return has_access_mode(mode); };
  return available && claim_key.empty() && !meta.deletion_time && unsupported.empty() &&
         storage_class == wanted.storage_class && attributes_class == wanted.attributes_class &&
         size >= wanted.size && is_block == (wanted.volume_mode == "Block") &&
         (!wanted.selector || wanted.selector->matches(meta.labels)) &&
         std::all_of(wanted.access_modes.begin(), wanted.access_modes.end(), has_mode);
}

bool StorageClass::allows(const StringMap& node_labels) const {
  return topologies.empty() ||
         std::any_of(topologies.begin(), topologies.end(),
                     [&](const Selector& topology) { return topology.matches(node_labels); });
}

StorageClaim decode_storage_claim(JsonView object) {
  const JsonView spec = object["spec"];
  StorageClaim claim{kube::decode_volume_claim(object)};
  claim.storage_class = storage_class_of(object);
  claim.attributes_class = spec["volumeAttributesClassName"].string();
  claim.size = kube::decode_storage_size(spec["resources"]["requests"]);
  claim.access_modes = spec["accessModes"].strings();
  claim.volume_mode = spec["volumeMode"].string("Filesystem");
  claim.selector = decode_label_selector(spec["selector"]);
  claim.named_volume = spec["volumeName"].string();
  claim.selected_node = claim.meta.annotation(kSelectedNodeAnnotation);
  return claim;
}

StorageVolume decode_storage_volume(JsonView object) {
  const JsonView spec = object["spec"];
  StorageVolume volume{kube::decode_persistent_volume(object)};
  volume.storage_class = storage_class_of(object);
  volume.attributes_class = spec["volumeAttributesClassName"].string();
  // Only its node needs those.
  if (auto* csi = std::get_if<kube::CsiVolume>(&volume.source)) csi->attributes.clear();
  volume.available = object["status"]["phase"].text() == "Available";
  if (volume.nodes && volume.nodes->size() == 1) {
    for (const Requirement& each : volume.nodes->front().labels.requirements) {
      if (each.needs_one_value() && each.key == kHostnameLabel) volume.host = each.values.front();
    }
  }
  if (const JsonView claim = spec["claimRef"]) {
    volume.claim_key = claim["namespace"].string() + "/" + claim["name"].string();
  }
  return volume;
}

StorageClass decode_storage_class(JsonView object) {
  const auto decode_topology = [](JsonView term) {
    return Selector{term["matchLabelExpressions"].map([](JsonView each) {
      return Requirement{each["key"].string(), Requirement::Operator::kIn,
                         each["values"].strings()};
    })};
  };
  return {.meta = kube::decode_meta(object),
          .waits_for_pod = object["volumeBindingMode"].text() == "WaitForFirstConsumer",
          .provisioner = object["provisioner"].string(),
          .topologies = object["allowedTopologies"].map(decode_topology)};
}

}  // namespace minion::scheduler
