#include "scheduler/core/candidates.h"

#include "common/base/strings.h"
#include "scheduler/core/load.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

Prospect prospect_of(const State& state, Site& site, mesos::Resources resources, bool is_offer) {
  const Settings& settings = state.settings;
  const Tenants* tenants = find_in(state.tenants, site.node_name);
  Prospect result{.site = &site,
                  .refusal = why_unavailable(state, site),
                  .candidate = {.agent = &site.agent,
                                .node = site.node.get(),
                                .free = std::move(resources),
                                .offered = is_offer,
                                .in_maintenance = site.in_maintenance,
                                .pods = tenants != nullptr ? tenants->counted : 0,
                                .suspect_ports = &site.suspect_ports}};
  if (result.refusal) return result;
  if (const auto ceiling = cpu_ceiling(site)) {
    const Millicpu own =
        site.executor ? site.executor->resources.total().cpu : settings.executor.size.cpu;
    result.candidate.cpu_room = *ceiling - own - (is_offer ? load_of(state, site).cpu : Millicpu());
  }
  if (is_offer && has_limit_ceiling(state, site)) {
    result.candidate.cpu_limit_room = site.limit_ceiling->most - load_of(state, site).cpu_limit;
  }
  if (site.executor) {
    if (!is_offer) {
      result.candidate.free.take(site.executor->resources.total(), settings.framework_roles);
    }
    return result;
  }

  const mesos::Amounts needs = executor_needs(settings, site.agent);
  result.for_executor = result.candidate.free.take(needs, settings.framework_roles);
  if (result.for_executor.total() == needs) return result;
  std::string text = fmt::format("the executor and its static pods need {} of CPU, {} of memory",
                                 needs.cpu, needs.memory);
  if (!needs.ports.empty()) text += " and ports " + needs.ports.str();
  text += fmt::format(" in role {}, and {} less", join(settings.framework_roles, ","),
                      is_offer ? "Mesos offers" : "the agent has");
  std::set<std::string> others;
  for (const mesos::Lot& lot : result.candidate.free.lots()) {
    if (!is_offer && !lot.reserved_for.empty()) others.insert(lot.reserved_for);
  }
  for (const std::string& role : others) text += ", with resources reserved for role " + role;
  result.refusal = text;
  return result;
}

}  // namespace

Prospect as_whole(const State& state, Site& site) {
  return prospect_of(state, site, site.agent.resources, false);
}

Prospect as_offered(const State& state, Site& site, mesos::Resources resources) {
  return prospect_of(state, site, std::move(resources), true);
}

Placer placer_for(const State& state, const Pod& pod, const Demand& demand) {
  return Placer({pod, demand, state.cluster, state.settings}, state.plugins);
}

}  // namespace minion::scheduler
