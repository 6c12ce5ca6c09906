// The ways in which a pod names a value that is kept elsewhere.
#pragma once

#include <optional>
#include <string>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion::kube {

// The downward API: a field of the pod, or a resource of one of its containers.
struct FieldRef {
  std::string path;
};
struct ResourceRef {
  std::string container;  // Empty for the container that asks.
  std::string resource;   // "limits.cpu"
  Quantity divisor{.units = 1, .thousandths = 1000};
};

// A ConfigMap or a Secret in the pod's namespace.
struct ConfigRef {
  enum class Kind { kConfigMap, kSecret };
  Kind kind = Kind::kConfigMap;
  std::string name;
  bool optional = false;
};
struct ConfigKeyRef {
  ConfigRef object;
  std::string key;
};

std::optional<Quantity> decode_quantity(JsonView json);
ConfigRef decode_config_ref(ConfigRef::Kind kind, JsonView json);

// Each gives nothing unless `source`, a variable's or a file's, has such a reference.
class Fields;
std::optional<FieldRef> decode_field_ref(Fields& source);
std::optional<ResourceRef> decode_resource_ref(Fields& source);

}  // namespace minion::kube
