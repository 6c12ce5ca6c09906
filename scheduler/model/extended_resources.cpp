#include "scheduler/model/extended_resources.h"

#include "common/contract/names.h"
#include "common/kube/names.h"
#include "scheduler/model/find_in.h"

namespace minion::scheduler {
namespace {

void add_units(ExtendedResources& free, const ExtendedResources& requests, int sign) {
  for (const auto& [name, count] : requests) {
    std::int64_t* left = find_in(free, name);
    if (left == nullptr) continue;
    if (__builtin_add_overflow(*left, sign * count, left)) *left = sign * INT64_MAX;
  }
}

}  // namespace

std::string extended_resource_name(const std::string& mesos_name) {
  const std::size_t slash = mesos_name.find('/');
  if (slash == std::string::npos)
    return extended_resource_name(std::string(contract::kPrefix) + mesos_name);
  const std::string domain = mesos_name.substr(0, slash);
  const std::string name = mesos_name.substr(slash + 1);
  const bool valid = !name.empty() && kube::is_label_value(name) && !domain.empty() &&
                     domain.size() <= 244 && node_name_for(domain) == domain &&
                     !domain.ends_with("kubernetes.io") && !domain.starts_with("requests.");
  return valid ? mesos_name : "";
}

ExtendedResources extended_resources_of(const mesos::CustomScalars& scalars) {
  ExtendedResources resources;
  for (const auto& [mesos_name, thousandths] : scalars) {
    const std::string name = extended_resource_name(mesos_name);
    if (!name.empty()) resources.emplace(name, thousandths / 1000);
  }
  return resources;
}

// `name` comes from a pod, so it is valid.
const std::string* find_mesos_name(const mesos::Resources& resources, const std::string& name) {
  const std::string plain =
      name.starts_with(contract::kPrefix) ? name.substr(contract::kPrefix.size()) : name;
  for (const mesos::ResourceGroup& group : resources.groups()) {
    for (const auto& [mesos_name, amount] : group.amounts.custom) {
      if (mesos_name == name || mesos_name == plain) return &mesos_name;
    }
  }
  return nullptr;
}

void take_extended(ExtendedResources& free, const ExtendedResources& requests) {
  add_units(free, requests, -1);
}

void return_extended(ExtendedResources& free, const ExtendedResources& requests) {
  add_units(free, requests, 1);
}

}  // namespace minion::scheduler
