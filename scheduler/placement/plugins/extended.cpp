// Extended resources. See model/extended_resources.h.
#include "common/base/strings.h"
#include "scheduler/model/find_in.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class ExtendedRule : public Rule {
 public:
  explicit ExtendedRule(const Demand& demand) : demand_(demand) {}

  Refusal filter(const Candidate& candidate) const override {
    for (const auto& [name, count] : demand_.extended) {
      const std::string* own = find_mesos_name(candidate.agent->resources, name);
      const Refusal lack = own != nullptr ? lack_in_mesos(candidate, *own, count)
                                          : lack_on_node(candidate, name, count);
      if (lack)
        return fmt::format("Insufficient {1} (the pod needs {0} of {1}{2})", count, name, *lack);
    }
    return std::nullopt;
  }

  void reserve(Candidate& candidate, Claim& claim) const override {
    const mesos::Amounts wanted{.custom = demand_.amounts_on(*candidate.agent).custom};
    claim.resources.add(candidate.free.take(wanted, demand_.roles));
    take_extended(candidate.extended, demand_.extended);
  }

 private:
  Refusal lack_in_mesos(const Candidate& candidate, const std::string& mesos_name,
                        std::int64_t count) const {
    const std::int64_t free = candidate.free.available_to(demand_.roles).custom[mesos_name] / 1000;
    if (free >= count) return std::nullopt;
    return fmt::format(
        " in role {}, and {}", join(demand_.roles, ","),
        candidate.offered ? "Mesos offers less" : fmt::format("the agent has {}", free));
  }

  static Refusal lack_on_node(const Candidate& candidate, const std::string& name,
                              std::int64_t count) {
    const std::int64_t* free = find_in(candidate.extended, name);
    if (free == nullptr) return ", and the node has none";
    if (*free >= count) return std::nullopt;
    return candidate.offered ? ", and other pods leave less"
                             : fmt::format(", and the node has {}", *free);
  }

  const Demand& demand_;
};

}  // namespace

Plugin extended_plugin() {
  return {.order = 55,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.demand.extended.empty()) return nullptr;
            return std::make_unique<ExtendedRule>(request.demand);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
