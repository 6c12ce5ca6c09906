#include "common/kube/pod_volumes.h"

#include "common/kube/fields.h"

namespace minion::kube {
namespace {

std::optional<int> decode_mode(JsonView json) {
  return json ? std::optional(static_cast<int>(json.integer())) : std::nullopt;
}

// Reads the ways to name files that volumes and the sources of projected volumes share.
void decode_files(Fields& fields, ProjectedVolume& volume) {
  for (const auto& [key, kind] : {std::pair("configMap", ConfigRef::Kind::kConfigMap),
                                  std::pair("secret", ConfigRef::Kind::kSecret)}) {
    if (const JsonView json = fields[key]) {
      const auto items = json["items"].map([](JsonView item) {
        return ConfigFiles::Item{item["key"].string(), item["path"].string(),
                                 decode_mode(item["mode"])};
      });
      volume.parts.emplace_back(ConfigFiles{decode_config_ref(kind, json), items});
    }
  }
  for (const JsonView item : fields["downwardAPI"]["items"].items()) {
    DownwardFile file{item["path"].string(), decode_mode(item["mode"]),
                      FieldRef{item["fieldRef"]["fieldPath"].string()}};
    if (const JsonView ref = item["resourceFieldRef"]) file.value = decode_resource_ref(ref);
    volume.parts.emplace_back(std::move(file));
  }
}

EmptyDirVolume decode_empty_dir(Fields fields) {
  const std::string_view medium = fields["medium"].text();
  EmptyDirVolume volume{.in_memory = medium == "Memory"};
  if (!medium.empty() && !volume.in_memory) fields.refuse("medium");
  const auto limit = decode_quantity(fields["sizeLimit"]);
  if (limit && limit->units > 0) volume.size_limit = limit->bytes();
  return volume;
}

}  // namespace

Volume decode_volume(Fields& fields) {
  Volume volume{fields["name"].string()};
  if (fields.has("emptyDir")) {
    volume.source = decode_empty_dir(fields.object("emptyDir"));
    return volume;
  }
  if (const JsonView json = fields["persistentVolumeClaim"]) {
    volume.source = ClaimVolume{json["claimName"].string(), json["readOnly"].boolean()};
    return volume;
  }
  if (const JsonView json = fields["hostPath"]) {
    volume.source = HostPathVolume{json["path"].string(), json["type"].string()};
    return volume;
  }
  for (const std::string_view kind : {"projected", "configMap", "secret", "downwardAPI"}) {
    if (!fields.has(kind)) continue;
    ProjectedVolume projected{decode_mode(fields[kind]["defaultMode"]).value_or(0644)};
    decode_files(fields, projected);
    Fields sources = fields.object("projected");
    sources.ignore({"defaultMode"});
    sources.each("sources", [&](Fields& source) {
      decode_files(source, projected);
      if (const JsonView token = source["serviceAccountToken"]) {
        projected.parts.emplace_back(TokenFile{token["path"].string(), token["audience"].string(),
                                               token["expirationSeconds"].integer(3600) * 1s});
      }
    });
    volume.source = std::move(projected);
  }
  return volume;
}

VolumeMount decode_volume_mount(Fields& fields) {
  fields.expect("recursiveReadOnly", "Disabled");
  const std::string_view propagation = fields["mountPropagation"].text();
  if (propagation == "Bidirectional") fields.refuse("mountPropagation");
  VolumeMount mount{.name = fields["name"].string(),
                    .mount_path = fields["mountPath"].string(),
                    .read_only = fields["readOnly"].boolean(),
                    .sub_path = fields["subPath"].string(),
                    .follows_host = propagation == "HostToContainer"};
  if (const std::string_view expression = fields["subPathExpr"].text(); !expression.empty()) {
    mount.sub_path = expression;
    mount.expand_sub_path = true;
  }
  return mount;
}

}  // namespace minion::kube
