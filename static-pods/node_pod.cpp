#include "static-pods/node_pod.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/contract/names.h"

namespace minion::static_pods {
namespace {

// Writes the text whose hash is the pod's UID. A change to that text would restart every static pod
// at an upgrade, so it does not depend on how JSON is printed.
void write_canonical(JsonView value, std::string& out) {
  const auto write_text = [&](std::string_view text) {
    out += fmt::format("{}:{}", text.size(), text);
  };
  if (value.type() == JsonView::Type::kObject) {
    auto members = value.members();
    std::sort(members.begin(), members.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    out += '{';
    for (const auto& [key, member] : members) {
      write_text(key);
      write_canonical(member, out);
    }
    out += '}';
  } else if (value.type() == JsonView::Type::kArray) {
    out += '[';
    for (const JsonView item : value.items()) write_canonical(item, out);
    out += ']';
  } else if (value.type() == JsonView::Type::kString) {
    write_text(value.text());
  } else if (value.type() == JsonView::Type::kBoolean) {
    out += value.boolean() ? 't' : 'f';
  } else {
    out += fmt::format("i{};", value.integer());
  }
}

// Leaves out the annotations that the node sets, which a manifest copied from a mirror pod has.
Json own_annotations(const Manifest& manifest) {
  Json annotations = manifest.json["metadata"]["annotations"];
  for (const std::string_view key : {kConfigHashAnnotation, kConfigSourceAnnotation,
                                     kube::kMirrorAnnotation, contract::kStaticPodFileAnnotation}) {
    annotations.erase(key);
  }
  return annotations;
}

std::string content_hash(const Manifest& manifest, std::string_view node_name) {
  constexpr std::size_t kDigits = 32;  // As long as the kubelet's.
  Json metadata = manifest.json["metadata"];
  metadata.set("annotations", own_annotations(manifest));
  std::string canonical;
  write_canonical(Json(node_name), canonical);
  write_canonical(metadata, canonical);
  write_canonical(manifest.json["spec"], canonical);
  return sha256_hex(canonical).substr(0, kDigits);
}

// No taint evicts a static pod, so its mirror must not be evicted either.
Json tolerate_every_eviction(JsonView tolerations) {
  const Json always = Json::object({{"operator", "Exists"}, {"effect", "NoExecute"}});
  const auto items = tolerations.items();
  Json all = tolerations;
  if (std::find(items.begin(), items.end(), always) == items.end()) all.push(always);
  return all;
}

struct PodParts {
  std::string hash;
  Json annotations;
  Json metadata;
  Json spec;

  Json assemble() {
    metadata.set("annotations", std::move(annotations));
    Json pod = Json::object({{"apiVersion", "v1"}, {"kind", "Pod"}});
    pod.set("metadata", std::move(metadata)).set("spec", std::move(spec));
    return pod;
  }
};

PodParts bind_to_node(const Manifest& manifest, std::string_view node_name) {
  PodParts parts{content_hash(manifest, node_name), own_annotations(manifest),
                 manifest.json["metadata"], manifest.json["spec"]};
  parts.annotations.set(kConfigHashAnnotation, parts.hash)
      .set(kConfigSourceAnnotation, "file")
      .set(contract::kStaticPodFileAnnotation, manifest.file);
  parts.metadata.set("name",
                     fmt::format("{}-{}", parts.metadata["name"].text(), to_lower(node_name)));
  parts.spec.set("nodeName", node_name)
      .set("tolerations", tolerate_every_eviction(parts.spec["tolerations"]));
  return parts;
}

}  // namespace

kube::Pod pod_on_node(const Manifest& manifest, std::string_view node_name) {
  PodParts parts = bind_to_node(manifest, node_name);
  parts.metadata.set("uid", parts.hash);
  return kube::decode_pod(parts.assemble());
}

Json mirror_pod(const Manifest& manifest, std::string_view node_name, const kube::Uid& node_uid) {
  PodParts parts = bind_to_node(manifest, node_name);
  parts.annotations.set(kube::kMirrorAnnotation, parts.hash);
  const Json owner = Json::object({{"apiVersion", "v1"},
                                   {"kind", "Node"},
                                   {"name", node_name},
                                   {"uid", node_uid.str()},
                                   {"controller", true}});
  parts.metadata.set("ownerReferences", Json::array({owner}));
  // The server works these out from priorityClassName, and refuses a pod that has other values.
  parts.spec.erase("priority").erase("preemptionPolicy");
  return parts.assemble();
}

}  // namespace minion::static_pods
