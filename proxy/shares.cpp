#include "proxy/shares.h"

#include <algorithm>

namespace minion::proxy {

void Shares::want(const std::string& key, WallTime created, Bytes amount) {
  const Demand after = amount > Bytes() ? Demand{created, amount} : Demand();
  const auto found = demands_.find(key);
  const Demand before = found != demands_.end() ? found->second : Demand();
  if (before == after) return;
  changed_ = true;
  wanted_ += after.amount - before.amount;
  if (amount > Bytes()) {
    demands_[key] = after;
  } else {
    demands_.erase(key);
  }
}

std::optional<Bytes> Shares::limit_of(const std::string& key) const {
  const auto found = limits_.find(key);
  return found != limits_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<std::string> Shares::settle() {
  if (!std::exchange(changed_, false)) return {};
  const Limits before = std::exchange(limits_, is_exceeded() ? find_limits() : Limits());
  std::vector<std::string> changed;
  for (const auto& [key, limit] : before) {
    if (limit_of(key) != limit) changed.push_back(key);
  }
  for (const auto& [key, limit] : limits_) {
    if (!before.contains(key)) changed.push_back(key);
  }
  return changed;
}

Shares::Limits Shares::find_limits() const {
  // The keys of a namespace are next to each other, since they begin alike.
  std::vector<std::pair<Bytes, Namespace>> namespaces;
  std::string_view prefix;
  for (const auto& entry : demands_) {
    if (prefix.empty() || !entry.first.starts_with(prefix)) {
      prefix = std::string_view(entry.first).substr(0, entry.first.find('/') + 1);
      namespaces.emplace_back();
    }
    namespaces.back().first += entry.second.amount;
    namespaces.back().second.push_back(&entry);
  }
  std::ranges::stable_sort(namespaces, {}, [](const auto& each) { return each.first; });

  Limits limits;
  Bytes left = total_;
  std::int64_t waiting = std::ssize(namespaces);
  for (auto& [wanted, services] : namespaces) {
    const Bytes share(left.count / waiting--);
    if (wanted > share) divide(std::move(services), share, limits);
    left -= std::min(wanted, share);
  }
  return limits;
}

void Shares::divide(Namespace services, Bytes share, Limits& limits) const {
  const auto fits = [&](Bytes most) {
    Bytes sum;
    for (const auto* service : services) sum += std::min(service->second.amount, most);
    return sum <= share;
  };
  // The limit moves in steps of a factor of two, so that few changes elsewhere disturb a Service.
  Bytes most = least_;
  while (fits(most + most)) most += most;

  std::ranges::stable_sort(services, {}, [](const auto* each) { return each->second.created; });
  for (const auto* service : services) {
    const Bytes wanted = service->second.amount;
    const Bytes given = std::min(wanted, most) <= share ? std::min(wanted, most) : Bytes();
    share -= given;
    if (given < wanted) limits.emplace(service->first, given);
  }
}

}  // namespace minion::proxy
