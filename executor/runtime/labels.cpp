#include "executor/runtime/labels.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/base/strings.h"
#include "executor/instance/lock.h"

namespace minion::executor {
namespace {

namespace key {
// Log shippers and monitors read these four. A kubelet claims a container only if it also has
// io.kubernetes.docker.type, or a name that begins with "k8s_", so ours have neither.
constexpr const char* kPodUid = "io.kubernetes.pod.uid";
constexpr const char* kPodNamespace = "io.kubernetes.pod.namespace";
constexpr const char* kPodName = "io.kubernetes.pod.name";
constexpr const char* kName = "io.kubernetes.container.name";

constexpr const char* kVersion = "minion.version";
constexpr const char* kInstance = "minion.instance";
constexpr const char* kUnderMesos = "minion.under-mesos";
constexpr const char* kRootDir = "minion.root-dir";
constexpr const char* kRuntimeDir = "minion.runtime-dir";
constexpr const char* kInheritedDir = "minion.pods-dir";
constexpr const char* kCgroup = "minion.cgroup";
constexpr const char* kCgroupMethod = "minion.placement";
constexpr const char* kPodCgroup = "minion.pod-cgroup";
constexpr const char* kOwnCgroup = "minion.container-cgroup";
constexpr const char* kUncounted = "minion.uncounted";
constexpr const char* kOverMemory = "minion.over-memory";
constexpr const char* kAttempt = "minion.attempt";
constexpr const char* kCrashes = "minion.crashes";
constexpr const char* kSandbox = "minion.infra";
constexpr const char* kImage = "minion.image";
constexpr const char* kImageDigest = "minion.image-digest";
constexpr const char* kUser = "minion.user";
constexpr const char* kGrace = "minion.grace-seconds";
constexpr const char* kStatic = "minion.static";
constexpr const char* kCpuRequest = "minion.request-millicpu";
constexpr const char* kCpuLimit = "minion.limit-millicpu";
constexpr const char* kMemoryLimit = "minion.limit-bytes";
}  // namespace key

constexpr const char* kLabelVersion = "1";
constexpr std::array<const char*, 4> kMethodNames{"none", "parent", "move", "move-down"};

class LabelReader {
 public:
  explicit LabelReader(const StringMap& labels) : labels_(labels) {}

  std::string text(std::string_view name) const {
    const auto found = labels_.find(name);
    return found == labels_.end() ? "" : found->second;
  }
  template <class T>
  std::optional<T> number(std::string_view name) const {
    const auto value = parse_integer(text(name));
    return value ? std::optional<T>(static_cast<T>(*value)) : std::nullopt;
  }

 private:
  const StringMap& labels_;
};

template <class T>
std::string count_or_empty(const std::optional<T>& amount) {
  return amount ? std::to_string(amount->count) : "";
}

CgroupPlan decode_cgroup_plan(const LabelReader& label) {
  const auto method =
      std::find(kMethodNames.begin() + 1, kMethodNames.end(), label.text(key::kCgroupMethod));
  if (method == kMethodNames.end() || label.text(key::kCgroup).empty()) return {};
  return {static_cast<CgroupPlan::Method>(method - kMethodNames.begin()), label.text(key::kCgroup),
          label.text(key::kOverMemory) == "throttle" ? cgroups::OverMemory::kThrottle
                                                     : cgroups::OverMemory::kKill};
}

// A container of an earlier version lacks these labels, or has them from its image.
Placement decode_placement(const LabelReader& label) {
  const auto path_within = [&](const std::string& parent, const char* name) {
    const std::string path = label.text(name);
    const bool sound =
        !parent.empty() && path.starts_with(parent + "/") && cgroups::clean_path(path) == path;
    return sound ? path : "";
  };
  const std::string pod = path_within(label.text(key::kCgroup), key::kPodCgroup);
  return {pod, path_within(pod, key::kOwnCgroup), label.text(key::kUncounted) == "true"};
}

// "UID,GID,GROUP,GROUP..."
std::optional<kube::ContainerUser> decode_user(const std::string& text) {
  std::vector<std::int64_t> ids;
  for (const std::string& part : split(text, ',')) {
    if (const auto id = parse_integer(part)) ids.push_back(*id);
  }
  if (ids.size() < 3) return std::nullopt;
  return kube::ContainerUser{ids[0], ids[1], {ids.begin() + 2, ids.end()}};
}

ContainerIdentity decode_identity(const LabelReader& label) {
  return {.pod_uid = kube::Uid(label.text(key::kPodUid)),
          .pod_namespace = label.text(key::kPodNamespace),
          .pod_name = label.text(key::kPodName),
          .name = label.text(key::kName),
          .attempt = label.number<int>(key::kAttempt).value_or(0),
          .crashes = label.number<int>(key::kCrashes).value_or(0),
          .sandbox = ContainerId(label.text(key::kSandbox)),
          .image = label.text(key::kImage),
          .grace = label.number<std::chrono::seconds>(key::kGrace).value_or(30s),
          .is_static = label.text(key::kStatic) == "true"};
}

}  // namespace

StringMap encode_owner(const Owner& owner) {
  return {{key::kVersion, kLabelVersion},
          {key::kInstance, owner.instance.id},
          {key::kUnderMesos, owner.instance.under_mesos() ? "true" : "false"},
          {key::kRootDir, owner.instance.root_dir},
          {key::kRuntimeDir, owner.instance.runtime_dir},
          {key::kInheritedDir, owner.instance.inherited_dir},
          {key::kCgroup, owner.cgroup}};
}

std::optional<Owner> decode_owner(const StringMap& labels) {
  const LabelReader label(labels);
  Owner owner{.instance = {.id = label.text(key::kInstance),
                           .root_dir = label.text(key::kRootDir),
                           .runtime_dir = label.text(key::kRuntimeDir),
                           .inherited_dir = label.text(key::kInheritedDir)},
              .cgroup = label.text(key::kCgroup)};
  Instance& instance = owner.instance;
  if (label.text(key::kUnderMesos) == "true") instance.mesos_container_id = instance.id;
  // All of these become paths that a sweep removes.
  const bool sound = is_instance_id(instance.id) && instance.root_dir.starts_with('/') &&
                     instance.runtime_dir.starts_with('/') &&
                     (owner.cgroup.empty() || cgroups::clean_path(owner.cgroup) == owner.cgroup);
  if (label.text(key::kVersion) != kLabelVersion || !sound) return std::nullopt;
  return owner;
}

// Every label is set, even if empty, since a container inherits the others from its image.
StringMap encode_labels(const Labels& labels) {
  const auto& [owner, identity, cgroup_plan, limits, image_digest, placement, user] = labels;
  StringMap encoded = encode_owner(owner);
  encoded.insert({
      {key::kPodUid, identity.pod_uid.str()},
      {key::kPodNamespace, identity.pod_namespace},
      {key::kPodName, identity.pod_name},
      {key::kName, identity.name},
      {key::kAttempt, std::to_string(identity.attempt)},
      {key::kCrashes, std::to_string(identity.crashes)},
      {key::kSandbox, identity.sandbox.str()},
      {key::kImage, identity.image},
      {key::kImageDigest, image_digest},
      {key::kUser,
       user ? fmt::format("{},{},{}", user->uid, user->gid, fmt::join(user->groups, ",")) : ""},
      {key::kGrace, std::to_string(identity.grace.count())},
      {key::kStatic, identity.is_static ? "true" : "false"},
      {key::kCgroupMethod, kMethodNames.at(static_cast<std::size_t>(cgroup_plan.method))},
      {key::kPodCgroup, placement.pod},
      {key::kOwnCgroup, placement.own},
      {key::kUncounted, placement.uncounted ? "true" : "false"},
      {key::kOverMemory,
       cgroup_plan.over_memory == cgroups::OverMemory::kKill ? "kill" : "throttle"},
      {key::kCpuRequest, std::to_string(limits.cpu_request.count)},
      {key::kCpuLimit, count_or_empty(limits.cpu)},
      {key::kMemoryLimit, count_or_empty(limits.memory)},
  });
  return encoded;
}

std::optional<Labels> decode_labels(const StringMap& encoded) {
  auto owner = decode_owner(encoded);
  if (!owner) return std::nullopt;
  const LabelReader label(encoded);
  return Labels{
      .owner = std::move(*owner),
      .identity = decode_identity(label),
      .cgroup_plan = decode_cgroup_plan(label),
      .limits = {.cpu_request = label.number<Millicpu>(key::kCpuRequest).value_or(Millicpu()),
                 .cpu = label.number<Millicpu>(key::kCpuLimit),
                 .memory = label.number<Bytes>(key::kMemoryLimit)},
      .image_digest = label.text(key::kImageDigest),
      .placement = decode_placement(label),
      .user = decode_user(label.text(key::kUser))};
}

std::vector<std::string> select_instance(const Instance& instance) {
  return {fmt::format("{}={}", key::kInstance, instance.id)};
}

std::vector<std::string> select_mesos_instances() {
  return {fmt::format("{}=true", key::kUnderMesos)};
}

}  // namespace minion::executor
