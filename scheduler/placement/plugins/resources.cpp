// CPU, memory, disk and the number of pods; and whether to spread pods or to pack them.
#include <algorithm>

#include "common/base/strings.h"
#include "common/contract/bounds.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

// Leaves out the ports, whose ranges would cost more to add up than all else here.
template <class Test>
mesos::Amounts scalars_of(const mesos::Resources& resources, Test counts) {
  mesos::Amounts sum;
  for (const mesos::ResourceGroup& group : resources.groups()) {
    if (!counts(group)) continue;
    sum.cpu += group.amounts.cpu;
    sum.memory += group.amounts.memory;
    sum.disk += group.amounts.disk;
  }
  return sum;
}

class ResourcesRule : public Rule {
 public:
  explicit ResourcesRule(const Request& request)
      : demand_(request.demand), strategy_(request.settings.strategy) {}

  Refusal filter(const Candidate& candidate) const override {
    if (candidate.pods >= kPodsPerNode)
      return fmt::format("Too many pods (the node has {} pods)", kPodsPerNode);
    const mesos::Amounts free = scalars_of(
        candidate.free, [this](const mesos::ResourceGroup& group) { return is_usable(group); });
    const mesos::Amounts wanted = wanted_on(candidate);
    if (free.cpu < wanted.cpu) {
      return insufficient("cpu", shortage(candidate, "CPU", &mesos::Amounts::cpu));
    }
    if (free.memory < wanted.memory) {
      return insufficient("memory", shortage(candidate, "memory", &mesos::Amounts::memory));
    }
    if (free.disk < wanted.disk) {
      return insufficient("ephemeral-storage", shortage(candidate, "disk", &mesos::Amounts::disk));
    }
    if (candidate.cpu_room < wanted.cpu) {
      return fmt::format(
          "Insufficient cpu (the pod needs {} of CPU, and Mesos can give a minion and its pods "
          "only {} in all, "
          "unless the node's label {} is v1)",
          wanted.cpu, contract::kMostCpuRequestsOnV2, contract::kCgroupVersionLabel);
    }
    return std::nullopt;
  }

  std::int64_t score(const Candidate& candidate) const override {
    const auto any = [](const mesos::ResourceGroup& /*group*/) { return true; };
    const mesos::Amounts free = scalars_of(candidate.free, any);
    const mesos::Amounts whole = scalars_of(candidate.agent->resources, any);
    const std::int64_t idle =
        millionths(free.cpu.count, whole.cpu.count) +
        millionths(free.memory.mebibytes_rounded_up(), whole.memory.mebibytes_rounded_up());
    return strategy_ == Strategy::kSpread ? idle : -idle;
  }

  void reserve(Candidate& candidate, Claim& claim) const override {
    claim.resources.add(candidate.free.take(wanted_on(candidate), demand_.roles));
    candidate.cpu_room -= wanted_on(candidate).cpu;
  }

 private:
  static std::string insufficient(std::string_view resource, const std::string& detail) {
    return fmt::format("Insufficient {} ({})", resource, detail);
  }

  static std::int64_t millionths(std::int64_t part, std::int64_t whole) {
    return whole > 0 ? part * 1'000'000 / whole : 0;
  }

  bool is_usable(const mesos::ResourceGroup& group) const {
    return std::any_of(demand_.roles.begin(), demand_.roles.end(),
                       [&](const std::string& role) { return group.serves(role); });
  }

  // The ports plugin deals with ports.
  mesos::Amounts wanted_on(const Candidate& candidate) const {
    return demand_.scalars_on(*candidate.agent);
  }

  // The offered amount changes all the time. It is left out, so that the pod's condition is not
  // rewritten for each offer.
  template <class T>
  std::string shortage(const Candidate& candidate, std::string_view what,
                       T mesos::Amounts::*kind) const {
    const std::string needs =
        fmt::format("the pod needs {} of {} in role {}", wanted_on(candidate).*kind, what,
                    join(demand_.roles, ","));
    if (candidate.offered) return needs + ", and Mesos offers less";
    std::string text = fmt::format("{}, and the agent has {} for pods", needs,
                                   candidate.free.available_to(demand_.roles).*kind);
    for (const mesos::ResourceGroup& group : candidate.free.groups()) {
      if (is_usable(group) || group.amounts.*kind == T()) continue;
      text += fmt::format(
          ", and {} {}", group.amounts.*kind,
          group.reserved_for.empty() ? "unreserved" : "reserved for role " + group.reserved_for);
    }
    return text;
  }

  const Demand& demand_;
  Strategy strategy_;
};

}  // namespace

Plugin resources_plugin() {
  return {.order = 60,
          .weight = 1,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            return std::make_unique<ResourcesRule>(request);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
