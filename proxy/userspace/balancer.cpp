#include "proxy/userspace/balancer.h"

#include <algorithm>

namespace minion::proxy {
namespace {

const Backends& backends_for(const Caller& caller, const ServiceRoute& route) {
  static const Backends kNone;
  if (route.sources && !lets_in(*route.sources, caller.ip)) return kNone;
  return caller.outside && route.outside_backends ? *route.outside_backends : route.backends;
}

}  // namespace

void Balancer::set(const Frontend& frontend, ServiceRoutePointer route) {
  if (route) {
    entries_[frontend].route = std::move(route);
  } else {
    entries_.erase(frontend);
  }
}

const ServiceRoute* Balancer::find(const Frontend& frontend) const {
  const auto found = entries_.find(frontend);
  return found != entries_.end() ? found->second.route.get() : nullptr;
}

bool Balancer::may_use(const Caller& caller, const Address& backend) const {
  const ServiceRoute* const route = find(caller.frontend);
  // A backend that is a frontend too would have the proxy call itself without end.
  return route != nullptr && std::ranges::binary_search(backends_for(caller, *route), backend) &&
         !entries_.contains({backend, caller.frontend.protocol});
}

std::vector<Address> Balancer::pick(const Caller& caller, TimePoint now) {
  const auto found = entries_.find(caller.frontend);
  if (found == entries_.end()) return {};
  Entry& entry = found->second;

  std::vector<Address> order;
  const auto offer = [&](const Address& backend) {
    if (may_use(caller, backend) && std::ranges::count(order, backend) == 0) {
      order.push_back(backend);
    }
  };
  const auto kept = sticky_.find({caller.frontend, caller.ip});
  if (entry.route->affinity > 0s && kept != sticky_.end() && now < kept->second.until) {
    offer(kept->second.backend);
  }
  // A caller with affinity does not advance the round robin. If it did, callers that come in a
  // regular pattern could starve some backends.
  const std::size_t first = order.empty() ? entry.turn++ : entry.turn;
  const Backends& backends = backends_for(caller, *entry.route);
  for (std::size_t i = 0; i < backends.size() && order.size() < kMostAttempts; ++i) {
    offer(backends[(first + i) % backends.size()]);
  }
  return order;
}

void Balancer::remember(const Caller& caller, const Address& backend, TimePoint now) {
  const ServiceRoute* const route = find(caller.frontend);
  if (route == nullptr || route->affinity == 0s) return;
  const std::pair key(caller.frontend, caller.ip);
  if (sticky_.size() < kMostStickyClients || sticky_.contains(key)) {
    sticky_[key] = {backend, now + route->affinity};
  }
}

void Balancer::forget_expired(TimePoint now) {
  std::erase_if(sticky_, [now](const auto& entry) { return entry.second.until <= now; });
}

}  // namespace minion::proxy
