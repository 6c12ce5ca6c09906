#include "scheduler/core/nodes/extended_status.h"

#include <set>

#include "common/base/strings.h"
#include "scheduler/model/find_in.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// One of the two fields. The annotation names its entries as "FIELD:NAME".
class StatusField {
 public:
  StatusField(std::string_view name, const ExtendedResources& present,
              const std::vector<std::string>& managed)
      : prefix_(fmt::format("{}:", name)), present_(present) {
    for (const std::string& entry : managed) {
      if (entry.starts_with(prefix_)) ours_.insert(entry.substr(prefix_.size()));
    }
  }

  bool is_operators(const std::string& name) const {
    return present_.contains(name) && !ours_.contains(name);
  }

  // An entry stays in the annotation until the status shows that it has been removed.
  Json plan(const ExtendedResources& wanted, std::set<std::string>& managed) const {
    Json patch;
    for (const auto& [name, count] : wanted) {
      const std::int64_t* shown = find_in(present_, name);
      if (shown == nullptr || *shown != count) patch.set(name, std::to_string(count));
      managed.insert(prefix_ + name);
    }
    for (const std::string& name : ours_) {
      if (wanted.contains(name) || !present_.contains(name)) continue;
      patch.set(name, Json());
      managed.insert(prefix_ + name);
    }
    return patch;
  }

 private:
  std::string prefix_;
  const ExtendedResources& present_;
  std::set<std::string> ours_;
};

}  // namespace

ExtendedStatusPlan plan_extended_status(const Node& present, const mesos::Amounts& agent_total,
                                        const mesos::Amounts& in_our_roles) {
  if (agent_total.custom.empty() && present.extended_capacity.empty() &&
      present.extended_allocatable.empty()) {
    return {};
  }
  const std::vector<std::string> listed =
      split(present.meta.annotation(kManagedResourcesAnnotation), ',');
  const StatusField capacity("capacity", present.extended_capacity, listed);
  const StatusField allocatable("allocatable", present.extended_allocatable, listed);

  const ExtendedResources agents_own = extended_resources_of(agent_total.custom);
  ExtendedResources usable = extended_resources_of(in_our_roles.custom);
  for (const auto& [name, count] : agents_own) usable.emplace(name, 0);
  for (const auto& [name, count] : present.extended_capacity) {
    if (capacity.is_operators(name) && !allocatable.is_operators(name)) usable.emplace(name, count);
  }
  std::set<std::string> managed;
  ExtendedStatusPlan plan{capacity.plan(agents_own, managed), allocatable.plan(usable, managed)};
  plan.managed = join(std::vector(managed.begin(), managed.end()), ",");
  return plan;
}

}  // namespace minion::scheduler
