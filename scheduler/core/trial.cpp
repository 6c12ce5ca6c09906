#include "scheduler/core/trial.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Of two pods with one priority, the one that has run longer counts for more.
bool matters_less(const PodRecord* one, const PodRecord* other) {
  const auto start = [](const Pod& pod) { return pod.status.start_time.value_or(WallTime::max()); };
  return std::pair(one->pod->priority, start(*other->pod)) <
         std::pair(other->pod->priority, start(*one->pod));
}

// An offer is to one role, and holds no other's reservations.
mesos::Resources as_offered_to(const std::string& role, const mesos::Resources& resources) {
  mesos::Resources offer;
  for (const mesos::Lot& lot : resources.lots()) {
    if (lot.reserved_for.empty() || lot.serves(role)) offer.add(lot);
  }
  return offer;
}

}  // namespace

bool Trial::fits(const Placer& placer) const {
  mesos::Resources free = free_;
  Millicpu freed;
  Millicpu freed_limits;
  for (const auto& [tenant, share] : gone_) {
    free.add(share);
    freed += share.total().cpu;
    freed_limits +=
        contract::pod_resources(tenant->spec, context_.state.settings.default_limits).limits.cpu;
  }
  const mesos::Roles& roles = context_.state.settings.framework_roles;
  return std::any_of(roles.begin(), roles.end(), [&](const std::string& role) {
    Prospect prospect = as_offered(context_.state, *occupancy_.site, as_offered_to(role, free));
    if (prospect.refusal) return false;
    prospect.candidate.pods -= std::ssize(gone_);
    prospect.candidate.cpu_room += freed;
    prospect.candidate.cpu_limit_room += freed_limits;
    for (const Pod* rival : rivals()) {
      const Result<Demand>& demand = context_.state.queue.at(rival->meta.uid).demand;
      if (demand) set_aside(*demand, prospect.candidate);
    }
    return !placer.filter(prospect.candidate);
  });
}

// Takes away every pod that could go, and then lets back as many as it can: first those that their
// budgets could not all afford, and then the others, the most important first.
std::optional<std::vector<PodRecord*>> Trial::find_victims(const Allowance& allowance) {
  std::vector<PodRecord*> tenants = occupancy_.tenants;
  std::sort(tenants.begin(), tenants.end(), matters_less);
  std::vector<PodRecord*> affordable;
  std::vector<PodRecord*> dear;
  Allowance if_all_went = allowance;
  Shares shares(context_.state.settings, *occupancy_.site);
  for (PodRecord* each : tenants) {
    if (!each->leaving()) {
      if (each->pod->priority >= context_.pod.priority || !each->pod->bound()) continue;
      if (!Allowance(allowance).take(*each)) continue;
      (if_all_went.take(*each) ? affordable : dear).push_back(each);
    }
    gone_[each->pod.get()] = shares.take(*each->pod);
    supposition_.remove(*each);
  }
  if (gone_.empty()) return std::nullopt;
  for (const Pod* rival : rivals()) {
    supposition_.add(context_.state.pods.at(rival->meta.uid), occupancy_.site->node);
  }
  if (!fits_without_the_gone()) return std::nullopt;

  std::vector<PodRecord*> victims;
  Allowance left = allowance;
  for (const std::vector<PodRecord*>* group : {&dear, &affordable}) {
    for (auto each = group->rbegin(); each != group->rend(); ++each) {
      if (spare(**each)) continue;
      if (!left.take(**each)) return std::nullopt;
      victims.push_back(*each);
    }
  }
  std::sort(victims.rbegin(), victims.rend(), matters_less);
  return victims;
}

// Those that would be served before the pod, or with it.
std::vector<const Pod*> Trial::rivals() const {
  std::vector<const Pod*> found;
  const auto [first, last] = context_.nominees.equal_range(occupancy_.site->node_name);
  for (auto each = first; each != last; ++each) {
    const Pod* rival = context_.state.pods.at(each->second).pod.get();
    if (rival != &context_.pod && (rival->has_run() || rival->priority >= context_.pod.priority)) {
      found.push_back(rival);
    }
  }
  return found;
}

// Lets the pod stay, if there is room even so.
bool Trial::spare(PodRecord& tenant) {
  auto share = gone_.extract(tenant.pod.get());
  supposition_.restore(tenant);
  if (fits_without_the_gone()) return true;
  supposition_.remove(tenant);
  gone_.insert(std::move(share));
  return false;
}

bool Trial::fits_without_the_gone() {
  constexpr std::size_t kWorkOfOneTest = 100;
  const State& state = context_.state;
  const Placer placer = placer_for(state, context_.pod, context_.demand);
  work_ += kWorkOfOneTest + (placer.is_impersonal() ? 0 : state.cluster.residents.size());
  return fits(placer);
}

}  // namespace minion::scheduler
