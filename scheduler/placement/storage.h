// The cluster's storage objects, as plugins see them.
#pragma once

#include <set>

#include "scheduler/model/csi.h"
#include "scheduler/model/pod.h"
#include "scheduler/model/storage.h"

namespace minion::scheduler {

// A volume that a pod needs from a CSI driver. The views last until the pod or the storage changes.
struct CsiUse {
  std::string_view driver;
  // The volume's handle, or until there is a volume the claim's UID. It is empty for an inline
  // volume, which is never attached.
  std::string_view id;

  auto operator<=>(const CsiUse&) const = default;
};

class Storage {
 public:
  // By kube::Meta::key().
  template <class T>
  using Objects = std::map<std::string, std::shared_ptr<const T>>;

  template <class T>
  const Objects<T>& all() const {
    return std::get<Objects<T>>(objects_);
  }
  template <class T>
  const T* find(const std::string& key) const {
    const auto found = all<T>().find(key);
    return found != all<T>().end() ? found->second.get() : nullptr;
  }

  // `before` is null for a new object, and `after` for a deleted one.
  template <class T>
  void update(const std::shared_ptr<const T>& before, const std::shared_ptr<const T>& after) {
    auto& objects = std::get<Objects<T>>(objects_);
    if (const auto old = objects.extract((before ? before : after)->meta.key()))
      index(*old.mapped(), -1);
    if (after) index(*(objects[after->meta.key()] = after), 1);
  }

  std::set<CsiUse> csi_uses_of(const Pod& pod) const;
  // A volume stays attached for a while after its last pod has gone.
  std::set<CsiUse> attached_to(const std::string& node) const;
  // How many volumes the driver can attach to the node, or nothing unless it has registered there.
  std::optional<std::int64_t> attach_limit(const std::string& node, std::string_view driver) const;

 private:
  void index(const CsiNode& node, int change);
  void index(const VolumeAttachment& attachment, int change);
  template <class T>
  void index(const T& /*object*/, int /*change*/) {}

  std::optional<CsiUse> use_of_volume(const std::string& name) const;

  std::tuple<Objects<StorageClaim>, Objects<StorageVolume>, Objects<StorageClass>, Objects<CsiNode>,
             Objects<CsiDriver>, Objects<StorageCapacity>, Objects<VolumeAttachment>>
      objects_;
  std::map<std::string, std::int64_t> nodes_with_driver_;
  std::multiset<std::pair<std::string, std::string>> attachments_;  // The node and the volume.
};

}  // namespace minion::scheduler
