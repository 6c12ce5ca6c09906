#include "common/kube/pod_resources.h"

#include "common/kube/fields.h"
#include "common/kube/pod_refs.h"

namespace minion::kube {
namespace {

constexpr std::string_view kEphemeralStorage = "ephemeral-storage";

bool is_extended_resource(std::string_view name) {
  return name.find('/') != std::string_view::npos &&
         name.find("kubernetes.io/") == std::string_view::npos;
}

}  // namespace

ResourceList decode_resource_list(JsonView list) {
  ResourceList decoded;
  for (const auto& [name, value] : list.members()) {
    const std::optional<Quantity> amount = decode_quantity(value);
    if (!amount) continue;
    if (name == "cpu") decoded.cpu = amount->cpu();
    if (name == "memory") decoded.memory = amount->bytes();
    if (name == kEphemeralStorage) decoded.ephemeral_storage = amount->bytes();
    if (is_extended_resource(name)) decoded.extended.emplace(name, amount->units);
  }
  return decoded;
}

Json encode_resource_list(const ResourceList& list) {
  Json json = Json::object();
  if (list.cpu) json.set("cpu", list.cpu->str());
  if (list.memory) json.set("memory", list.memory->str());
  if (list.ephemeral_storage) json.set(kEphemeralStorage, list.ephemeral_storage->str());
  for (const auto& [name, count] : list.extended) json.set(name, std::to_string(count));
  return json;
}

Json encode_requirements(const ResourceRequirements& resources) {
  return Json::object()
      .set_unless_empty("limits", encode_resource_list(resources.limits))
      .set_unless_empty("requests", encode_resource_list(resources.requests));
}

ResourceList decode_resource_list(Fields& parent, std::string_view key) {
  Fields list = parent.object(key);
  list.ignore({"cpu", "memory", kEphemeralStorage});
  for (const auto& [name, amount] : parent[key].members()) {
    // Charts ask for no huge pages by asking for zero of them.
    if (is_extended_resource(name) || decode_quantity(amount) == Quantity()) list.ignore({name});
  }
  return decode_resource_list(parent[key]);
}

}  // namespace minion::kube
