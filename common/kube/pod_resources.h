// The requests and limits of a container or a pod.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion::kube {

class Fields;

struct ResourceList {
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;
  std::optional<Bytes> ephemeral_storage;
  std::map<std::string, std::int64_t> extended;  // By names such as "example.com/dongle".

  bool operator==(const ResourceList&) const = default;
};

struct ResourceRequirements {
  ResourceList requests;
  ResourceList limits;

  bool operator==(const ResourceRequirements&) const = default;
};

// Which changes of a container's resources make it restart.
struct ResizePolicy {
  bool restart_for_cpu = false;
  bool restart_for_memory = false;
};

// It passes over a resource that is none of the above, such as huge pages.
ResourceList decode_resource_list(JsonView list);
Json encode_resource_list(const ResourceList& list);
Json encode_requirements(const ResourceRequirements& resources);

// For a spec, in which such a resource is refused.
ResourceList decode_resource_list(Fields& parent, std::string_view key);

}  // namespace minion::kube
