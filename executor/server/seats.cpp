#include "executor/server/seats.h"

#include <algorithm>
#include <tuple>

#include "common/base/strings.h"

namespace minion::executor::server {

Result<Seats::Ticket> Seats::take(const Holder& holder, int count, Callback on_revoked) {
  const Number number = ++granted_;
  grants_[number] = {holder, count, std::move(on_revoked)};
  Ticket ticket(nullptr, [this, number](void* /*nothing*/) { grants_.erase(number); });
  const std::vector<Number> victims = choose_victims(number);
  if (std::ranges::count(victims, number) > 0) {
    const std::string whose =
        holder.pod_namespace.empty()
            ? "requests about the whole node have their share"
            : fmt::format("the namespace {} has its share", printable(holder.pod_namespace));
    return refusal(429, fmt::format("the node serves as many streams as it can, and {}; close "
                                    "some, or try later",
                                    whose));
  }
  for (const Number victim : victims) {
    if (const auto revoked = grants_.extract(victim)) revoked.mapped().on_revoked();
  }
  return ticket;
}

std::vector<Seats::Number> Seats::choose_victims(Number newcomer) const {
  int taken = 0;
  for (const auto& entry : grants_) taken += entry.second.count;
  if (taken <= kAll) return {};

  std::map<Holder, int> by_pod;
  for (const Holder& pod : unfinished_pods_()) by_pod[pod] = -1;
  for (const auto& [number, grant] : grants_) by_pod[grant.holder] += grant.count;
  std::map<std::string, int> by_namespace;
  for (const auto& [pod, count] : by_pod) by_namespace[pod.pod_namespace] += std::max(count, 0);

  std::vector<Number> left;
  for (const auto& entry : grants_) left.push_back(entry.first);
  // Among equals the newest goes, so that two namespaces do not take seats back and forth.
  const auto rank = [&](Number number) {
    const Holder& holder = grants_.at(number).holder;
    return std::tuple(by_pod[holder] > 0, by_namespace[holder.pod_namespace], number);
  };
  std::vector<Number> victims;
  while (taken > kAll && std::ranges::count(victims, newcomer) == 0) {
    victims.push_back(std::ranges::max(left, {}, rank));
    std::erase(left, victims.back());
    const Grant& grant = grants_.at(victims.back());
    by_namespace[grant.holder.pod_namespace] -= std::min(grant.count, by_pod[grant.holder]);
    by_pod[grant.holder] -= grant.count;
    taken -= grant.count;
  }
  return victims;
}

}  // namespace minion::executor::server
