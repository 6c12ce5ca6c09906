// Volume binding. A pod goes where the volumes of its claims are. For a claim whose class waits for
// its first consumer, a volume is chosen together with the node, or provisioned there.
#include <algorithm>

#include "scheduler/placement/capacity_index.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

// Volumes in order of preference, indexed by host so that a node's volumes are found without a
// scan.
class VolumeList {
 public:
  VolumeList() = default;
  explicit VolumeList(std::vector<const StorageVolume*> volumes) : all_(std::move(volumes)) {
    for (std::size_t rank = 0; rank < all_.size(); ++rank)
      by_host_[all_[rank]->host].push_back(rank);
  }

  const StorageVolume& front() const { return *all_.front(); }

  template <class Test>
  const StorageVolume* best_on(const Node& node, Test passes) const {
    std::size_t best = all_.size();
    for (const std::string& host : {node.meta.label(kHostnameLabel), std::string()}) {
      const auto ranks = by_host_.find(host);
      if (ranks == by_host_.end()) continue;
      const auto found = std::find_if(ranks->second.begin(), ranks->second.end(), [&](auto rank) {
        return all_[rank]->is_on(node.meta) && passes(all_[rank]);
      });
      if (found != ranks->second.end()) best = std::min(best, *found);
    }
    return best < all_.size() ? all_[best] : nullptr;
  }

 private:
  std::vector<const StorageVolume*> all_;
  std::map<std::string_view, std::vector<std::size_t>> by_host_;
};

// The ways in which one claim can be met.
struct VolumeNeed {
  const StorageClaim* claim = nullptr;
  bool bound = false;
  bool settled = false;  // Only the one volume in `volumes` will do.
  VolumeList volumes;
  const StorageClass* provisioner = nullptr;
  std::optional<CapacityIndex> capacity;  // If its driver publishes that.
};

struct VolumeChoice {
  const VolumeNeed* need = nullptr;
  const StorageVolume* volume = nullptr;  // Null if one is to be provisioned.
};

std::string hold_on(const StorageClaim& claim) {
  return "persistentvolumeclaim/" + claim.meta.key();
}
std::string hold_on(const StorageVolume& volume) {
  return "persistentvolume/" + volume.meta.name;
}

Result<> check_claim_is_free(const Request& request, const StorageClaim& claim) {
  const std::string& name = claim.meta.name;
  if (claim.meta.deletion_time) return fail("persistentvolumeclaim \"{}\" is being deleted", name);
  if (!claim.single_pod) return {};
  for (const AssignedPod& other : request.cluster.pods) {
    if (request.is_itself(other) || other.pod->meta.ns != claim.meta.ns) continue;
    if (std::ranges::count(other.pod->claims(), name, &kube::ClaimVolume::claim) == 0) continue;
    return fail("persistentvolumeclaim \"{}\" is ReadWriteOncePod, and pod {} has it", name,
                other.pod->meta.name);
  }
  return {};
}

// The smallest first, but a pod stays with the volume that it has reserved.
VolumeList free_volumes(const Request& request, const StorageClaim& claim) {
  std::vector<const StorageVolume*> volumes;
  for (const auto& [name, volume] : request.cluster.storage->all<StorageVolume>()) {
    if (volume->can_meet(claim) && request.may_have(hold_on(*volume))) volumes.push_back(&*volume);
  }
  const auto rank = [&](const StorageVolume* volume) {
    return std::pair(!request.has(hold_on(*volume)), volume->size);
  };
  std::stable_sort(volumes.begin(), volumes.end(),
                   [&](const auto* one, const auto* other) { return rank(one) < rank(other); });
  return VolumeList(std::move(volumes));
}

// Claims and volumes have separate watches, so either may be the first to show a binding.
Result<VolumeNeed> need_of_unbound(const Request& request, const StorageClaim& claim,
                                   const StorageClass& its_class) {
  const std::string& name = claim.meta.name;
  if (claim.volume_mode != "Filesystem" && claim.volume_mode != "Block") {
    return fail("persistentvolumeclaim \"{}\" has volumeMode {}, which Minion does not support",
                name, claim.volume_mode);
  }
  if (!request.may_have(hold_on(claim))) {
    return fail("persistentvolumeclaim \"{}\" is being bound for another pod", name);
  }
  for (const auto& [volume_name, volume] : request.cluster.storage->all<StorageVolume>()) {
    const bool named = claim.named_volume == volume_name && request.has(hold_on(*volume));
    if (named || (volume->is_kept_for(claim) && volume->size >= claim.size)) {
      return VolumeNeed{.claim = &claim, .settled = true, .volumes = VolumeList({volume.get()})};
    }
  }
  if (!claim.selected_node.empty() && its_class.provisions()) {
    return VolumeNeed{.claim = &claim, .provisioner = &its_class};
  }
  if (!claim.named_volume.empty()) {
    return fail("persistentvolumeclaim \"{}\" is not bound to its volume \"{}\"", name,
                claim.named_volume);
  }
  return VolumeNeed{.claim = &claim,
                    .volumes = free_volumes(request, claim),
                    .provisioner = its_class.provisions() ? &its_class : nullptr};
}

Result<VolumeNeed> need_of(const Request& request, const kube::ClaimVolume& wanted) {
  const Storage& storage = *request.cluster.storage;
  const auto* claim = storage.find<StorageClaim>(request.pod.meta.ns + "/" + wanted.claim);
  if (auto own = check_claim_is_for(request.pod.meta, wanted, claim); !own)
    return fail(own.error());
  const auto* volume = storage.find<StorageVolume>(claim->volume);
  const Result<> usable = check_binding(*claim, volume);
  if (!request.pod.has_run()) {
    if (const auto free = check_claim_is_free(request, *claim); !free) return fail(free.error());
  }
  if (usable) return VolumeNeed{claim, true, true, VolumeList({volume})};
  const auto* its_class = storage.find<StorageClass>(claim->storage_class);
  const bool bound = volume != nullptr && volume->claim == claim->meta.uid;
  if (bound || its_class == nullptr || !its_class->waits_for_pod) return fail(usable.error());
  Result<VolumeNeed> need = need_of_unbound(request, *claim, *its_class);
  const auto* driver = storage.find<CsiDriver>(its_class->provisioner);
  if (need && driver != nullptr && driver->publishes_capacity)
    need->capacity.emplace(storage, *claim);
  return need;
}

Result<VolumeChoice> choose_volume(const VolumeNeed& need, const Node& node,
                                   const std::vector<VolumeChoice>& earlier) {
  const auto is_left = [&](const StorageVolume* volume) {
    return std::none_of(earlier.begin(), earlier.end(),
                        [&](const VolumeChoice& choice) { return choice.volume == volume; });
  };
  if (const auto* volume = need.volumes.best_on(node, is_left)) return VolumeChoice{&need, volume};
  const std::string& name = need.claim->meta.name;
  if (need.settled) {
    return fail("node(s) didn't match PersistentVolume's node affinity (persistentvolume \"{}\")",
                need.volumes.front().meta.name);
  }
  if (need.provisioner == nullptr) {
    return fail(
        "node(s) didn't find available persistent volumes to bind (persistentvolumeclaim \"{}\" "
        "needs {} of class {})",
        name, need.claim->size, need.claim->storage_class);
  }
  if (!need.provisioner->allows(node.meta.labels)) {
    return fail("the node is outside the allowedTopologies of class {}", need.claim->storage_class);
  }
  // The claim's own new volume may be what has taken the room on the node that was selected.
  if (need.capacity && need.claim->selected_node != node.meta.name &&
      !need.capacity->has_room_on(node)) {
    return fail(
        "node(s) did not have enough free storage (persistentvolumeclaim \"{}\" needs {} of class "
        "{})",
        name, need.claim->size, need.claim->storage_class);
  }
  return VolumeChoice{&need};
}

// The controller manager completes the binding. The resourceVersion in the write keeps two claims
// from getting one volume.
void prepare_volume(const StorageClaim& claim, const StorageVolume& volume, Preparation& steps) {
  if (volume.is_kept_for(claim)) return;
  const Json annotations = Json::object({{"pv.kubernetes.io/bound-by-controller", "yes"}});
  const Json reference = Json::object({{"apiVersion", "v1"},
                                       {"kind", "PersistentVolumeClaim"},
                                       {"namespace", claim.meta.ns},
                                       {"name", claim.meta.name},
                                       {"uid", claim.meta.uid.str()}});
  steps.writes.push_back(
      {kube::object_path("api/v1", "persistentvolumes", "", volume.meta.name),
       Json::object({{"metadata", Json::object({{"resourceVersion", volume.meta.resource_version},
                                                {"annotations", annotations}})},
                     {"spec", Json::object({{"claimRef", reference}})}})});
}

// A provisioner that cannot serve the node removes the annotation, to ask for another node.
void prepare_provisioning(const StorageClaim& claim, const Node& node, Preparation& steps) {
  const auto select = [&](const Json& selection, const char* precondition, const std::string& is) {
    const Json annotations = Json::object({{kSelectedNodeAnnotation, selection}});
    return Write{
        kube::object_path("api/v1", "persistentvolumeclaims", claim.meta.ns, claim.meta.name),
        Json::object(
            {{"metadata", Json::object({{precondition, is}, {"annotations", annotations}})}})};
  };
  if (claim.selected_node != node.meta.name) {
    steps.writes.push_back(select(node.meta.name, "resourceVersion", claim.meta.resource_version));
  }
  steps.undo.push_back(select(Json(), "uid", claim.meta.uid.str()));
}

class VolumesRule : public Rule {
 public:
  explicit VolumesRule(const Request& request) {
    for (const kube::ClaimVolume* wanted : request.pod.claims()) {
      auto need = need_of(request, *wanted);
      if (need) needs_.push_back(std::move(*need));
      if (!need && !refusal_) refusal_ = need.error().message;
    }
    // A small claim must not take the only volume that is large enough for another.
    std::stable_sort(needs_.begin(), needs_.end(), [](const auto& one, const auto& other) {
      return one.claim->size > other.claim->size;
    });
  }

  Refusal filter(const Candidate& candidate) const override {
    if (refusal_) return refusal_;
    const auto choices = choose(*candidate.node);
    return choices ? Refusal() : choices.error().message;
  }

  // An earlier pod or scheduler may have left a selected node on a claim. That node is preferred
  // but not required, because no timeout would ever end such a requirement.
  std::int64_t score(const Candidate& candidate) const override {
    return std::count_if(needs_.begin(), needs_.end(), [&](const VolumeNeed& need) {
      return !need.bound && need.claim->selected_node == candidate.node->meta.name;
    });
  }

  void reserve(Candidate& candidate, Claim& claim) const override {
    for (const auto& [need, volume] : unbound_on(*candidate.node)) {
      claim.holds.push_back(hold_on(*need->claim));
      if (volume != nullptr) claim.holds.push_back(hold_on(*volume));
    }
  }

  std::optional<Preparation> pre_bind(const Candidate& candidate) const override {
    std::optional<Preparation> steps;
    for (const auto& [need, volume] : unbound_on(*candidate.node)) {
      if (!steps) {
        steps =
            Preparation{fmt::format("persistentvolumeclaim \"{}\" to be {}", need->claim->meta.name,
                                    volume != nullptr ? "bound" : "provisioned")};
      }
      if (volume != nullptr) prepare_volume(*need->claim, *volume, *steps);
      if (volume == nullptr) prepare_provisioning(*need->claim, *candidate.node, *steps);
    }
    return steps;
  }

 private:
  Result<std::vector<VolumeChoice>> choose(const Node& node) const {
    std::vector<VolumeChoice> choices;
    for (const VolumeNeed& need : needs_) {
      const auto choice = choose_volume(need, node, choices);
      if (!choice) return fail(choice.error());
      choices.push_back(*choice);
    }
    return choices;
  }

  std::vector<VolumeChoice> unbound_on(const Node& node) const {
    std::vector<VolumeChoice> choices = choose(node).value();
    std::erase_if(choices, [](const VolumeChoice& choice) { return choice.need->bound; });
    return choices;
  }

  std::vector<VolumeNeed> needs_;
  Refusal refusal_;
};

}  // namespace

Plugin volumes_plugin() {
  return {
      .order = 28, .weight = 10, .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
        if (request.pod.claims().empty()) return nullptr;
        return std::make_unique<VolumesRule>(request);
      }};
}

}  // namespace minion::scheduler
