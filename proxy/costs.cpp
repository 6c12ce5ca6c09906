#include "proxy/costs.h"

#include <algorithm>
#include <bit>
#include <set>

namespace minion::proxy {
namespace {

// In bytes, as measured on x86-64 and rounded up.
constexpr std::size_t kFrontendCost = 1024;  // Its entries in the proxy's own tables.
constexpr std::size_t kListenerCost = 4096;  // A socket, and its route.
constexpr std::size_t kElementCost = 80;     // In a map of nftables.
constexpr std::size_t kChainCost = 8192;     // With its rules.

// A shared list has a chain of its own, and the kernel checks every element of a map for each chain
// that uses it. So lists are shared only where that saves much.
constexpr std::size_t kFewestSharedBackends = 32;
constexpr std::size_t kFewestCopiesSaved = 500;

// Below this, fewer backends would save little beside what the addresses themselves cost.
constexpr std::size_t kFewestBackendsKept = 4;

bool has_one_port(const Backends& backends) {
  return std::ranges::all_of(
      backends, [&](const Address& each) { return each.port == backends.front().port; });
}

std::size_t outside_count(const ServiceRoute& route) {
  return route.outside_backends ? route.outside_backends->size() : 0;
}

std::size_t source_count(const ServiceRoute& route) {
  return route.sources ? route.sources->size() : 0;
}

std::size_t nftables_cost(const Plan& plan) {
  std::size_t copies = 0;  // Of a backend, in the proxy's record of the kernel's maps.
  std::size_t elements = 0;
  std::set<std::string_view> lists;
  // Other chains are few, or serve many Services.
  std::set<std::tuple<std::string_view, Protocol, std::size_t, bool>> own_chains;
  for (const auto& [frontend, route] : plan.routes) {
    const bool shared = !route.address_list.empty();
    const std::size_t all = route.backends.size();
    const std::size_t unshared = (shared ? 1 : all) + outside_count(route);
    const std::size_t members = route.affinity > 0s ? all + outside_count(route) : 0;
    const std::size_t listed = shared && lists.insert(route.address_list).second ? all : 0;
    copies += unshared + members + listed + source_count(route);
    elements += (route.outside_backends ? 2 : 1) + 2 * unshared + members + listed;
    if (route.sources) elements += 1 + route.sources->size();

    const bool odd_affinity = route.affinity > 0s && route.affinity != kDefaultAffinity;
    if (shared || odd_affinity)
      own_chains.emplace(route.address_list, frontend.protocol, all, false);
    if (odd_affinity && route.outside_backends) {
      own_chains.emplace("", frontend.protocol, outside_count(route), true);
    }
  }
  return copies * sizeof(Address) + elements * kElementCost + own_chains.size() * kChainCost;
}

void keep_first(Backends& backends, std::size_t most) {
  if (backends.size() <= most) return;
  backends.resize(most);
  backends.shrink_to_fit();
}

}  // namespace

void share_address_lists(const Service& service, Plan& plan) {
  std::map<std::vector<Ipv4>, std::vector<std::size_t>> users;
  for (std::size_t i = 0; i < plan.routes.size(); ++i) {
    ServiceRoute& route = plan.routes[i].second;
    route.address_list.clear();
    if (route.backends.size() < kFewestSharedBackends || !has_one_port(route.backends)) continue;
    std::vector<Ipv4> addresses;
    for (const Address& backend : route.backends) addresses.push_back(backend.ip);
    users[std::move(addresses)].push_back(i);
  }
  for (const auto& [addresses, routes] : users) {
    if (addresses.size() * (routes.size() - 1) < kFewestCopiesSaved) continue;
    // A list is named after its first user, so it keeps its name as its backends come and go.
    const std::string name = fmt::format("{} {}", service.meta.key(), routes.front());
    for (const std::size_t i : routes) plan.routes[i].second.address_list = name;
  }
}

Bytes cost_of(const Plan& plan, const Host& host) {
  std::size_t cost = host.binds_ports ? plan.routes.size() * kListenerCost : nftables_cost(plan);
  for (const auto& [frontend, route] : plan.routes) {
    cost += kFrontendCost + (route.backends.size() + outside_count(route)) * sizeof(Address) +
            source_count(route) * sizeof(Subnet);
    if (route.kind == FrontendKind::kHealthCheck && !host.binds_ports) cost += kListenerCost;
  }
  return Bytes(static_cast<std::int64_t>(cost));
}

void limit_cost(const Service& service, const Host& host, Bytes limit, Plan& plan) {
  if (cost_of(plan, host) <= limit) return;
  const std::size_t wanted_routes = plan.routes.size();
  std::size_t most = 0;
  for (const auto& [frontend, route] : plan.routes) {
    most = std::max({most, route.backends.size(), outside_count(route)});
  }
  while (most > kFewestBackendsKept && cost_of(plan, host) > limit) {
    most = std::bit_floor(most - 1);
    for (auto& [frontend, route] : plan.routes) {
      keep_first(route.backends, most);
      if (route.outside_backends) keep_first(*route.outside_backends, most);
    }
    share_address_lists(service, plan);
  }
  while (cost_of(plan, host) > limit) plan.routes.resize(std::bit_floor(plan.routes.size() - 1));

  std::string left = fmt::format("at most {} backends of each port are used", most);
  if (plan.routes.size() < wanted_routes) {
    left = fmt::format("only {} of its {} addresses and ports are served, and {}",
                       plan.routes.size(), wanted_routes, left);
  }
  plan.refusals.insert(
      plan.refusals.begin(),
      {kProxyMemoryExceeded,
       fmt::format("{}, since its namespace's Services need more than their share of the proxy's "
                   "memory; make them fewer or smaller, or raise --proxy-services-memory",
                   plan.routes.empty() ? "it is not served" : left)});
}

}  // namespace minion::proxy
