#include "common/kube/meta.h"

#include "common/http/url.h"

namespace minion::kube {
namespace {

std::string value_of(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : "";
}

}  // namespace

std::string Meta::annotation(std::string_view annotation_name) const {
  return value_of(annotations, annotation_name);
}

std::string Meta::label(std::string_view label_name) const {
  return value_of(labels, label_name);
}

Meta decode_meta(JsonView object) {
  const JsonView json = object["metadata"];
  Meta meta{.ns = json["namespace"].string(),
            .name = json["name"].string(),
            .uid = Uid(json["uid"].string()),
            .resource_version = json["resourceVersion"].string(),
            .generation = json["generation"].integer(),
            .labels = json["labels"].string_map(),
            .annotations = json["annotations"].string_map(),
            .created = parse_time(json["creationTimestamp"].text()).value_or(WallTime()),
            .deletion_time = parse_time(json["deletionTimestamp"].text())};
  if (const auto grace = json["deletionGracePeriodSeconds"].optional_integer()) {
    meta.deletion_grace = std::chrono::seconds(*grace);
  }
  return meta;
}

JsonView controller_of(JsonView object) {
  for (const JsonView owner : object["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].boolean()) return owner;
  }
  return {};
}

std::string object_path(std::string_view group_version, std::string_view resource,
                        std::string_view ns, std::string_view name) {
  std::string path = fmt::format("/{}", group_version);
  if (!ns.empty()) path += "/namespaces/" + http::escape(ns);
  path += fmt::format("/{}", resource);
  if (!name.empty()) path += "/" + http::escape(name);
  return path;
}

}  // namespace minion::kube
