#include "executor/server/pod_list.h"

namespace minion::executor::server {
namespace {

Json encode_amounts(const kube::ResourceList& amounts) {
  Json json = Json::object();
  if (amounts.cpu) json.set("cpu", amounts.cpu->str());
  if (amounts.memory) json.set("memory", amounts.memory->str());
  if (amounts.ephemeral_storage) json.set("ephemeral-storage", amounts.ephemeral_storage->str());
  return json;
}

Json encode_port(const kube::ContainerPort& port) {
  Json json = Json::object({{"containerPort", port.container_port}, {"protocol", port.protocol}});
  if (port.host_port != 0) json.set("hostPort", port.host_port);
  return json.set_unless_empty("name", port.name);
}

Json encode_container(const kube::Container& container) {
  Json resources = Json::object();
  resources.set_unless_empty("requests", encode_amounts(container.requests))
      .set_unless_empty("limits", encode_amounts(container.limits));
  Json json = Json::object(
      {{"name", container.name}, {"image", container.image}, {"resources", resources}});
  if (container.role == kube::Container::Role::kSidecar) json.set("restartPolicy", "Always");
  return json.set_unless_empty("ports", Json::array_of(container.ports, encode_port));
}

Json encode_spec(const kube::PodSpec& spec) {
  using Role = kube::Container::Role;
  Json init = Json::array();
  Json main = Json::array();
  for (const kube::Container& container : spec.containers) {
    (container.role == Role::kMain ? main : init).push(encode_container(container));
  }
  return Json::object({{"nodeName", spec.node_name}, {"hostNetwork", spec.host_network}})
      .set_unless_empty("serviceAccountName", spec.service_account)
      .set_unless_empty("initContainers", init)
      .set("containers", main)
      .set_unless_empty("ephemeralContainers",
                        Json::array_of(spec.ephemeral_containers, encode_container));
}

Json encode_meta(const kube::Meta& meta) {
  Json json = Json::object({{"name", meta.name}, {"namespace", meta.ns}, {"uid", meta.uid.str()}});
  if (meta.created != WallTime()) json.set("creationTimestamp", format_time(meta.created));
  if (meta.deletion_time) json.set("deletionTimestamp", format_time(*meta.deletion_time));
  return json.set_unless_empty("labels", meta.labels)
      .set_unless_empty("annotations", meta.annotations);
}

// Turns a strategic merge patch into a plain object, by dropping its nulls and its directives.
Json without_patch_directives(JsonView patch) {
  if (patch.type() == JsonView::Type::kArray) {
    Json items = Json::array();
    for (const JsonView item : patch.items()) {
      if (!item["$patch"]) items.push(without_patch_directives(item));
    }
    return items;
  }
  if (patch.type() != JsonView::Type::kObject) return patch;
  Json object = Json::object();
  for (const auto& [key, value] : patch.members()) {
    if (value && !key.starts_with('$')) object.set(key, without_patch_directives(value));
  }
  return object;
}

}  // namespace

Json encode_pod(const NodePod& pod) {
  return Json::object(
      {{"metadata", encode_meta(pod.pod->meta)},
       {"spec", encode_spec(pod.pod->spec)},
       {"status", without_patch_directives(kube::encode_status_patch(pod.status))}});
}

}  // namespace minion::executor::server
