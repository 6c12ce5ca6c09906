#include "executor/server/request_limiter.h"

#include <algorithm>
#include <tuple>

#include "common/base/strings.h"

namespace minion::executor::server {

http::OrRefusal<RequestLimiter::Permit> RequestLimiter::acquire(const Owner& owner, int slots,
                                                                Callback on_revoked) {
  const GrantId id = ++last_id_;
  grants_[id] = {owner, slots, std::move(on_revoked)};
  Permit permit(nullptr, [this, id](void* /*nothing*/) { grants_.erase(id); });
  const std::vector<GrantId> victims = choose_victims(id);
  if (std::ranges::count(victims, id) > 0) {
    const std::string whose =
        owner.pod_namespace.empty()
            ? "requests about the whole node have their share"
            : fmt::format("the namespace {} has its share", printable(owner.pod_namespace));
    return http::refuse(http::kTooManyRequests,
                        "the node serves as many streams as it can, and {}; close "
                        "some, or try later",
                        whose);
  }
  for (const GrantId victim : victims) {
    if (const auto revoked = grants_.extract(victim)) revoked.mapped().on_revoked();
  }
  return permit;
}

std::vector<RequestLimiter::GrantId> RequestLimiter::choose_victims(GrantId newcomer) const {
  int taken = 0;
  for (const auto& entry : grants_) taken += entry.second.slots;
  if (taken <= kSlots) return {};

  std::map<Owner, int> by_pod;
  // Starting at -1 leaves an unfinished pod's first slot out of the count.
  for (const Owner& pod : unfinished_pods_()) by_pod[pod] = -1;
  for (const auto& [id, grant] : grants_) by_pod[grant.owner] += grant.slots;
  std::map<std::string, int> by_namespace;
  for (const auto& [pod, slots] : by_pod) by_namespace[pod.pod_namespace] += std::max(slots, 0);

  std::vector<GrantId> left;
  for (const auto& entry : grants_) left.push_back(entry.first);
  // Among equals the newest is revoked, so that two namespaces do not take slots back and forth.
  const auto rank = [&](GrantId id) {
    const Owner& owner = grants_.at(id).owner;
    return std::tuple(by_pod[owner] > 0, by_namespace[owner.pod_namespace], id);
  };
  std::vector<GrantId> victims;
  while (taken > kSlots && std::ranges::count(victims, newcomer) == 0) {
    victims.push_back(std::ranges::max(left, {}, rank));
    std::erase(left, victims.back());
    const Grant& grant = grants_.at(victims.back());
    by_namespace[grant.owner.pod_namespace] -= std::min(grant.slots, by_pod[grant.owner]);
    by_pod[grant.owner] -= grant.slots;
    taken -= grant.slots;
  }
  return victims;
}

}  // namespace minion::executor::server
