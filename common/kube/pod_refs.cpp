#include "common/kube/pod_refs.h"

namespace minion::kube {

std::optional<Quantity> decode_quantity(JsonView json) {
  if (!json) return std::nullopt;
  const auto quantity = parse_quantity(json.string(json.dump()));
  return quantity ? std::optional(*quantity) : std::nullopt;
}

ConfigRef decode_config_ref(ConfigRef::Kind kind, JsonView json) {
  return {kind, json["name"].string(json["secretName"].text()), json["optional"].boolean()};
}

ResourceRef decode_resource_ref(JsonView json) {
  ResourceRef ref{json["containerName"].string(), json["resource"].string()};
  const auto divisor = decode_quantity(json["divisor"]);
  if (divisor && divisor->thousandths > 0) ref.divisor = *divisor;
  return ref;
}

}  // namespace minion::kube
