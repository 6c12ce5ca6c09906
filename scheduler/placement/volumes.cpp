// Claims: a pod goes only where the volumes that they are bound to are.
#include <algorithm>

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

bool uses_claim(const Pod& pod, const kube::Meta& claim) {
  return pod.meta.ns == claim.ns &&
         std::any_of(pod.spec.volumes.begin(), pod.spec.volumes.end(), [&](const auto& volume) {
           const auto* source = std::get_if<kube::ClaimVolume>(&volume.source);
           return source != nullptr && source->claim == claim.name;
         });
}

template <class T>
const T* find_stored(const std::map<std::string, std::shared_ptr<const T>>& objects,
                     const std::string& key) {
  const auto found = objects.find(key);
  return found != objects.end() ? found->second.get() : nullptr;
}

Result<const kube::PersistentVolume*> find_volume(const Request& request, const std::string& name) {
  const Pod& pod = request.pod;
  const Storage& storage = *request.cluster.storage;
  const auto* claim = find_stored(storage.claims, pod.meta.ns + "/" + name);
  const auto* volume = claim != nullptr ? find_stored(storage.volumes, claim->volume) : nullptr;
  if (auto usable = kube::check_claim(name, claim, volume); !usable) return fail(usable.error());
  // A pod that only replaces its task has the claim already.
  if (pod.bound() && pod.status.start_time) return volume;
  if (claim->meta.deletion_time) return fail("persistentvolumeclaim \"{}\" is being deleted", name);
  if (!claim->single_pod) return volume;
  for (const Resident& other : request.cluster.residents) {
    if (other.pod->meta.uid == pod.meta.uid || !uses_claim(*other.pod, claim->meta)) continue;
    return fail("persistentvolumeclaim \"{}\" is ReadWriteOncePod, and pod {} has it", name,
                other.pod->meta.name);
  }
  return volume;
}

class VolumesRule : public Rule {
 public:
  explicit VolumesRule(std::vector<Result<const kube::PersistentVolume*>> volumes)
      : volumes_(std::move(volumes)) {}

  Refusal filter(const Candidate& candidate) const override {
    for (const auto& volume : volumes_) {
      if (!volume) return volume.error().message;
      if ((*volume)->is_on(candidate.node->meta)) continue;
      return fmt::format("the node does not match the node affinity of persistentvolume \"{}\"",
                         (*volume)->meta.name);
    }
    return std::nullopt;
  }

 private:
  std::vector<Result<const kube::PersistentVolume*>> volumes_;
};

}  // namespace

std::unique_ptr<Rule> volumes_plugin(const Request& request) {
  std::vector<Result<const kube::PersistentVolume*>> volumes;
  for (const kube::Volume& volume : request.pod.spec.volumes) {
    if (const auto* source = std::get_if<kube::ClaimVolume>(&volume.source)) {
      volumes.push_back(find_volume(request, source->claim));
    }
  }
  if (volumes.empty()) return nullptr;
  return std::make_unique<VolumesRule>(std::move(volumes));
}

}  // namespace minion::scheduler
