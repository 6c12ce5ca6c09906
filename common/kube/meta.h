// What all Kubernetes objects share.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/id.h"
#include "common/base/json.h"
#include "common/base/time.h"

namespace minion::kube {

using Uid = Id<struct UidTag>;

struct Meta {
  std::string ns;
  std::string name;
  Uid uid;
  std::string resource_version;
  std::int64_t generation = 0;
  StringMap labels;
  StringMap annotations;
  WallTime created;
  std::optional<WallTime> deletion_time;
  std::optional<std::chrono::seconds> deletion_grace;

  // "NAMESPACE/NAME", or "NAME" for an object of the whole cluster.
  std::string key() const { return ns.empty() ? name : ns + "/" + name; }
  std::string annotation(std::string_view annotation_name) const;
  std::string label(std::string_view label_name) const;
  bool operator==(const Meta&) const = default;
};

// Takes the whole object.
Meta decode_meta(JsonView object);
// The object's owner reference that is its controller, or null.
JsonView controller_of(JsonView object);

// object_path("api/v1", "pods", "default", "web") is "/api/v1/namespaces/default/pods/web".
// With no namespace or no name, that part is left out.
std::string object_path(std::string_view group_version, std::string_view resource,
                        std::string_view ns, std::string_view name = "");

}  // namespace minion::kube
