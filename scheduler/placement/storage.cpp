#include "scheduler/placement/storage.h"

#include "scheduler/model/find_in.h"

namespace minion::scheduler {

void Storage::index(const CsiNode& node, int change) {
  for (const auto& [driver, limit] : node.drivers) {
    if ((nodes_with_driver_[driver] += change) == 0) nodes_with_driver_.erase(driver);
  }
}

void Storage::index(const VolumeAttachment& attachment, int change) {
  const std::pair entry(attachment.node, attachment.volume);
  if (change > 0) attachments_.insert(entry);
  if (change < 0) attachments_.extract(entry);
}

std::optional<CsiUse> Storage::use_of_volume(const std::string& name) const {
  const auto* volume = find<StorageVolume>(name);
  const auto* source = volume != nullptr ? std::get_if<kube::CsiVolume>(&volume->source) : nullptr;
  if (source == nullptr) return std::nullopt;
  return CsiUse{source->driver, source->handle};
}

std::set<CsiUse> Storage::csi_uses_of(const Pod& pod) const {
  std::set<CsiUse> uses;
  for (const kube::Volume& volume : pod.spec.volumes) {
    if (const auto* source = std::get_if<kube::InlineCsiVolume>(&volume.source)) {
      uses.insert({(*source)->driver});
    }
    const auto* wanted = std::get_if<kube::ClaimVolume>(&volume.source);
    const auto* claim =
        wanted != nullptr ? find<StorageClaim>(pod.meta.ns + "/" + wanted->claim) : nullptr;
    if (claim == nullptr) continue;
    if (find<StorageVolume>(claim->volume) != nullptr) {
      if (const auto use = use_of_volume(claim->volume)) uses.insert(*use);
    } else if (const auto* its_class = find<StorageClass>(claim->storage_class)) {
      // A provisioner need not be a CSI driver, and a driver need not have a CSIDriver.
      const std::string& name = its_class->provisioner;
      if (find<CsiDriver>(name) != nullptr || nodes_with_driver_.contains(name)) {
        uses.insert({name, claim->meta.uid.str()});
      }
    }
  }
  return uses;
}

std::set<CsiUse> Storage::attached_to(const std::string& node) const {
  std::set<CsiUse> uses;
  for (auto each = attachments_.lower_bound({node, ""});
       each != attachments_.end() && each->first == node; ++each) {
    if (const auto use = use_of_volume(each->second)) uses.insert(*use);
  }
  return uses;
}

std::optional<std::int64_t> Storage::attach_limit(const std::string& node,
                                                  std::string_view driver) const {
  const auto* csi_node = find<CsiNode>(node);
  const std::int64_t* limit = csi_node != nullptr ? find_in(csi_node->drivers, driver) : nullptr;
  return limit != nullptr ? std::optional(*limit) : std::nullopt;
}

}  // namespace minion::scheduler
