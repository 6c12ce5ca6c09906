#include "common/kube/pod_volumes.h"

#include "common/base/paths.h"
#include "common/kube/fields.h"

namespace minion::kube {
namespace {

std::optional<int> decode_mode(JsonView json) {
  return json ? std::optional(static_cast<int>(json.integer())) : std::nullopt;
}

ConfigFiles decode_config_files(Fields& fields, ConfigRef::Kind kind, std::string_view name_key) {
  const auto decode_item = [](JsonView item) {
    return ConfigFiles::Item{item["key"].string(), clean_path(item["path"].text()),
                             decode_mode(item["mode"])};
  };
  return {{kind, fields[name_key].string(), fields["optional"].boolean()},
          fields.records("items", {"key", "mode", "path"}).map(decode_item)};
}

void decode_downward_files(Fields& fields, ProjectedVolume& volume) {
  fields.each("items", [&](Fields& item) {
    item.expect_kind({"fieldRef", "resourceFieldRef"});
    DownwardFile file{clean_path(item["path"].text()), decode_mode(item["mode"])};
    if (const auto ref = decode_field_ref(item)) file.value = *ref;
    if (const auto ref = decode_resource_ref(item)) file.value = *ref;
    volume.parts.emplace_back(std::move(file));
  });
}

void decode_projection(Fields& source, ProjectedVolume& volume) {
  source.expect_kind({"configMap", "downwardAPI", "secret", "serviceAccountToken"});
  for (const auto& [key, kind] : {std::pair("configMap", ConfigRef::Kind::kConfigMap),
                                  std::pair("secret", ConfigRef::Kind::kSecret)}) {
    if (!source.has(key)) continue;
    Fields files = source.object(key);
    volume.parts.emplace_back(decode_config_files(files, kind, "name"));
  }
  Fields downward = source.object("downwardAPI");
  decode_downward_files(downward, volume);
  if (const JsonView token =
          source.record("serviceAccountToken", {"audience", "expirationSeconds", "path"})) {
    volume.parts.emplace_back(TokenFile{clean_path(token["path"].text()),
                                        token["audience"].string(),
                                        token["expirationSeconds"].integer(3600) * 1s});
  }
}

ProjectedVolume decode_projected(Fields fields, std::string_view kind) {
  ProjectedVolume volume{decode_mode(fields["defaultMode"]).value_or(0644)};
  if (kind == "configMap") {
    volume.parts.emplace_back(decode_config_files(fields, ConfigRef::Kind::kConfigMap, "name"));
  } else if (kind == "secret") {
    volume.parts.emplace_back(decode_config_files(fields, ConfigRef::Kind::kSecret, "secretName"));
  } else if (kind == "downwardAPI") {
    decode_downward_files(fields, volume);
  } else {
    fields.each("sources", [&](Fields& source) { decode_projection(source, volume); });
  }
  return volume;
}

EmptyDirVolume decode_empty_dir(Fields fields) {
  EmptyDirVolume volume{.in_memory = fields.word("medium", {"Memory"}) == "Memory"};
  const auto limit = decode_quantity(fields["sizeLimit"]);
  if (limit && limit->units > 0) volume.size_limit = limit->bytes();
  return volume;
}

HostPathVolume decode_host_path(Fields fields) {
  return {clean_path(fields["path"].text()),
          std::string(fields.word("type", {"DirectoryOrCreate", "Directory", "FileOrCreate", "File",
                                           "Socket", "CharDevice", "BlockDevice"}))};
}

}  // namespace

NfsVolume decode_nfs_volume(JsonView source) {
  return {source["server"].string(), source["path"].string(), source["readOnly"].boolean()};
}

CsiVolume decode_csi_volume(JsonView source) {
  const auto secret = [&](std::string_view key) {
    return CsiVolume::SecretRef{source[key]["namespace"].string(), source[key]["name"].string()};
  };
  return {.driver = source["driver"].string(),
          .handle = source["volumeHandle"].string(),
          .fs_type = source["fsType"].string(),
          .read_only = source["readOnly"].boolean(),
          .attributes = source["volumeAttributes"].string_map(),
          .stage_secret = secret("nodeStageSecretRef"),
          .publish_secret = secret("nodePublishSecretRef"),
          .expand_secret = secret("nodeExpandSecretRef")};
}

Volume decode_volume(Fields& fields) {
  Volume volume{fields["name"].string()};
  fields.expect_kind({"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "hostPath", "nfs",
                      "persistentVolumeClaim", "projected", "secret"});
  if (fields.has("emptyDir")) volume.source = decode_empty_dir(fields.object("emptyDir"));
  if (fields.has("hostPath")) volume.source = decode_host_path(fields.object("hostPath"));
  if (const JsonView claim = fields.record("persistentVolumeClaim", {"claimName", "readOnly"})) {
    volume.source = ClaimVolume{claim["claimName"].string(), claim["readOnly"].boolean()};
  }
  // The template is for the controller that makes the claim.
  if (fields.record("ephemeral", {"volumeClaimTemplate"})) {
    volume.source = ClaimVolume{.ephemeral = true};
  }
  if (const JsonView nfs = fields.record("nfs", {"path", "readOnly", "server"})) {
    volume.source = decode_nfs_volume(nfs);
  }
  if (const JsonView csi = fields.record(
          "csi", {"driver", "fsType", "nodePublishSecretRef", "readOnly", "volumeAttributes"})) {
    volume.source = std::make_shared<const CsiVolume>(decode_csi_volume(csi));
  }
  for (const std::string_view kind : {"configMap", "downwardAPI", "projected", "secret"}) {
    if (fields.has(kind)) volume.source = decode_projected(fields.object(kind), kind);
  }
  return volume;
}

VolumeMount decode_volume_mount(Fields& fields) {
  using Recursive = VolumeMount::RecursiveReadOnly;
  VolumeMount mount{
      .name = fields["name"].string(),
      .mount_path = clean_path("/" + fields["mountPath"].string()),
      .read_only = fields["readOnly"].boolean(),
      .recursive_read_only =
          fields.choice<Recursive>("recursiveReadOnly", {{"Disabled", Recursive::kDisabled},
                                                         {"IfPossible", Recursive::kIfPossible},
                                                         {"Enabled", Recursive::kEnabled}}),
      .sub_path = fields["subPath"].string(),
      .propagation = fields.choice<MountPropagation>(
          "mountPropagation", {{"None", MountPropagation::kNone},
                               {"HostToContainer", MountPropagation::kHostToContainer},
                               {"Bidirectional", MountPropagation::kBidirectional}})};
  if (const std::string_view path = fields["mountPath"].text(); path != mount.mount_path) {
    mount.spelled_path = path;
  }
  if (const std::string_view expression = fields["subPathExpr"].text(); !expression.empty()) {
    mount.sub_path = expression;
    mount.expand_sub_path = true;
  }
  return mount;
}

VolumeDevice decode_volume_device(Fields& fields) {
  return {fields["name"].string(), clean_path("/" + fields["devicePath"].string())};
}

}  // namespace minion::kube
