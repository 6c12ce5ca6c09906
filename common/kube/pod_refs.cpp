#include "common/kube/pod_refs.h"

#include "common/kube/fields.h"

namespace minion::kube {

std::optional<Quantity> decode_quantity(JsonView json) {
  if (!json) return std::nullopt;
  const auto quantity = parse_quantity(json.string(json.dump()));
  return quantity ? std::optional(*quantity) : std::nullopt;
}

ConfigRef decode_config_ref(ConfigRef::Kind kind, JsonView json) {
  return {kind, json["name"].string(), json["optional"].boolean()};
}

std::optional<FieldRef> decode_field_ref(Fields& source) {
  if (!source.has("fieldRef")) return std::nullopt;
  Fields ref = source.object("fieldRef");
  ref.word("apiVersion", {"v1"});
  const std::string path = ref["fieldPath"].string();
  // The API server still accepts the field's old name, and stores it as it was written.
  return FieldRef{path == "spec.host" ? "spec.nodeName" : path};
}

std::optional<ResourceRef> decode_resource_ref(Fields& source) {
  const JsonView json = source.record("resourceFieldRef", {"containerName", "divisor", "resource"});
  if (!json) return std::nullopt;
  ResourceRef ref{json["containerName"].string(), json["resource"].string()};
  const auto divisor = decode_quantity(json["divisor"]);
  if (divisor && divisor->thousandths > 0) ref.divisor = *divisor;
  return ref;
}

}  // namespace minion::kube
