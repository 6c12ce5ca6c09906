#include "executor/volumes/csi/driver.h"

#include "common/base/strings.h"
#include "common/kube/names.h"

namespace minion::executor::csi {
namespace {

constexpr std::size_t kLongestDriverName = 63;
constexpr std::size_t kLongestNodeId = 256;

// A kubelet goes by the first of a volume's modes, too.
VolumeCapability::Mode access_mode_of(const kube::PersistentVolume& volume,
                                      const Capabilities& driver) {
  using Mode = VolumeCapability::Mode;
  const std::string first = volume.access_modes.empty() ? "" : volume.access_modes.front();
  if (first == "ReadOnlyMany") return Mode::kMultiNodeReaderOnly;
  if (first == "ReadWriteMany") return Mode::kMultiNodeMultiWriter;
  if (!driver.knows_single_node_modes) return Mode::kSingleNodeWriter;
  return first == "ReadWriteOncePod" ? Mode::kSingleNodeSingleWriter : Mode::kSingleNodeMultiWriter;
}

}  // namespace

Result<> check_plugin(const PluginInfo& plugin) {
  if (plugin.name.size() > kLongestDriverName || !kube::is_subdomain(to_lower(plugin.name))) {
    return fail("\"{}\" is not a valid name for a CSI driver", printable(plugin.name));
  }
  const auto is_version_1 = [](const std::string& version) {
    return version.starts_with("1.") || version.starts_with("v1.");
  };
  if (std::ranges::any_of(plugin.versions, is_version_1)) return {};
  return fail("the driver {} speaks CSI \"{}\", and Minion speaks 1.x", plugin.name,
              printable(join(plugin.versions, ", ")));
}

Result<> check_node_info(const NodeInfo& node) {
  if (node.node_id.empty() || node.node_id.size() > kLongestNodeId ||
      printable(node.node_id) != node.node_id) {
    return fail("its node id \"{}\" must be text of 1 to {} bytes", printable(node.node_id),
                kLongestNodeId);
  }
  for (const auto& [key, value] : node.topology) {
    if (kube::is_qualified_name(key) && kube::is_label_value(value)) continue;
    return fail("its topology \"{}={}\" is not a valid label", printable(key), printable(value));
  }
  return {};
}

DriverSettings decode_driver_settings(JsonView csi_driver) {
  using Policy = DriverSettings::FsGroupPolicy;
  const JsonView spec = csi_driver["spec"];
  const std::vector<std::string> modes = spec["volumeLifecycleModes"].strings();
  const std::string_view policy = spec["fsGroupPolicy"].text();
  const auto decode_token_request = [](JsonView request) {
    return kube::TokenFile{.audience = request["audience"].string(),
                           .lifetime = request["expirationSeconds"].integer(3600) * 1s};
  };
  return {.attach_required = spec["attachRequired"].boolean(true),
          .wants_pod_info = spec["podInfoOnMount"].boolean(),
          .requires_republish = spec["requiresRepublish"].boolean(),
          .serves_claims = modes.empty() || std::ranges::count(modes, "Persistent") > 0,
          .serves_inline = std::ranges::count(modes, "Ephemeral") > 0,
          .fs_group_policy = policy == "File"   ? Policy::kFile
                             : policy == "None" ? Policy::kNone
                                                : Policy::kReadWriteOnceWithFsType,
          .tokens = spec["tokenRequests"].map(decode_token_request),
          .takes_tokens_as_secrets = spec["serviceAccountTokenInSecrets"].boolean()};
}

VolumeCapability capability_of(const kube::PersistentVolume& volume, const kube::Pod& pod,
                               const Capabilities& driver) {
  const std::optional<std::int64_t>& group = pod.spec.security.fs_group;
  return {.mode = access_mode_of(volume, driver),
          .is_block = volume.is_block,
          .fs_type = std::get<kube::CsiVolume>(volume.source).fs_type,
          .mount_flags = volume.mount_options,
          .mount_group = group && driver.takes_mount_group ? std::to_string(*group) : ""};
}

bool node_applies_fs_group(const kube::PersistentVolume& volume, const DriverSettings& settings,
                           const Capabilities& driver) {
  using Policy = DriverSettings::FsGroupPolicy;
  if (volume.is_block || driver.takes_mount_group) return false;
  if (settings.fs_group_policy != Policy::kReadWriteOnceWithFsType) {
    return settings.fs_group_policy == Policy::kFile;
  }
  const auto& source = std::get<kube::CsiVolume>(volume.source);
  return !source.fs_type.empty() &&
         (source.handle.empty() || volume.has_access_mode("ReadWriteOnce") ||
          volume.has_access_mode("ReadWriteOncePod"));
}

StringMap pod_info(const kube::Pod& pod, bool is_inline) {
  return {{"csi.storage.k8s.io/pod.name", pod.meta.name},
          {"csi.storage.k8s.io/pod.namespace", pod.meta.ns},
          {"csi.storage.k8s.io/pod.uid", pod.meta.uid.str()},
          {"csi.storage.k8s.io/serviceAccount.name", pod.spec.service_account},
          {"csi.storage.k8s.io/ephemeral", is_inline ? "true" : "false"}};
}

}  // namespace minion::executor::csi
