#include "proxy/backends.h"

#include <algorithm>

namespace minion::proxy {
namespace {

// Endpoints that are draining serve only while none is ready.
class Candidates {
 public:
  // It takes several times as many as can be used, since some may be repeats.
  explicit Candidates(std::size_t most_used) : most_(4 * most_used + 1) {}

  bool is_full() const { return ready_.size() == most_; }

  void add(const Address& backend, bool ready) {
    Backends& list = ready ? ready_ : draining_;
    if (list.size() < most_) list.push_back(backend);
  }

  Backends choose() const {
    Backends chosen = ready_.empty() ? draining_ : ready_;
    std::ranges::sort(chosen);
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    return chosen;
  }

 private:
  std::size_t most_;
  Backends ready_;
  Backends draining_;
};

bool is_same_port(const ServicePort& a, const ServicePort& b) {
  return a.name == b.name && a.protocol == b.protocol;
}

bool has_port(const Slice& slice, const ServicePort& wanted) {
  return std::ranges::any_of(slice.ports,
                             [&](const ServicePort& port) { return is_same_port(port, wanted); });
}

// The pod's own address if it is in that address space, and otherwise what the slice lists.
Address nearest_address(const Slice& slice, const Frontend& listed, NameHash address_space) {
  const auto found = std::ranges::lower_bound(slice.pod_addresses, listed, {}, &PodAddress::listed);
  const bool reachable = found != slice.pod_addresses.end() && found->listed == listed &&
                         address_space != 0 && found->space == address_space;
  return reachable ? found->own : listed.address;
}

}  // namespace

BackendFinder::BackendFinder(const Service& service, const Slices& slices, const Host& host,
                             std::size_t most_used)
    : most_used_(most_used),
      node_(hash_name(host.name)),
      zone_(hash_name(host.zone)),
      address_space_(host.host_port_endpoints == true ? 0 : hash_name(host.address_space)) {
  SliceList stock;
  SliceList schedulers;
  for (const auto& slice : slices) {
    if (!slice->host_ports) {
      stock.push_back(slice.get());
    } else if (service.has_selector && (slice->mixed || host.host_port_endpoints != false)) {
      schedulers.push_back(slice.get());
    }
  }
  if (schedulers.empty() && !(service.has_selector && host.host_port_endpoints == true)) {
    preferred_ = std::move(stock);
    return;
  }
  preferred_ = std::move(schedulers);
  // The scheduler makes and deletes its slices one at a time, so for a moment they may lack a port.
  if (address_space_ != 0 && std::ranges::any_of(preferred_, &Slice::mixed)) {
    fallback_ = std::move(stock);
  }
}

Backends BackendFinder::anywhere(const ServicePort& port) const {
  Backends found = collect(preferred_, port, hinted_scope(preferred_, port));
  if (found.empty()) found = collect(fallback_, port, hinted_scope(fallback_, port));
  return found;
}

Backends BackendFinder::on_this_node(const ServicePort& port) const {
  return find(port, Scope::kOnThisNode);
}

std::size_t BackendFinder::count_ready_on_this_node(const ServicePort& port) const {
  return find(port, Scope::kReadyOnThisNode).size();
}

Backends BackendFinder::find(const ServicePort& port, Scope scope) const {
  Backends found = collect(preferred_, port, scope);
  if (found.empty()) found = collect(fallback_, port, scope);
  return found;
}

// Hints of one kind count only if every ready endpoint has some, and one of them names this node or
// its zone. Otherwise a few endpoints could get all of the traffic, or none could get any.
BackendFinder::Scope BackendFinder::hinted_scope(const SliceList& slices,
                                                 const ServicePort& port) const {
  bool all_name_nodes = true;
  bool all_name_zones = true;
  bool any_for_node = false;
  bool any_for_zone = false;
  for (const Slice* slice : slices) {
    if (!has_port(*slice, port)) continue;
    for (const Endpoint& endpoint : slice->endpoints) {
      if (!endpoint.ready) continue;
      const Hints& hints = slice->hints_of(endpoint);
      all_name_nodes = all_name_nodes && !hints.nodes.empty();
      all_name_zones = all_name_zones && !hints.zones.empty();
      if (!all_name_nodes && !all_name_zones) return Scope::kAll;
      any_for_node = any_for_node || is_in(Scope::kHintedForNode, *slice, endpoint);
      any_for_zone = any_for_zone || is_in(Scope::kHintedForZone, *slice, endpoint);
    }
  }
  if (all_name_nodes && any_for_node) return Scope::kHintedForNode;
  return all_name_zones && any_for_zone ? Scope::kHintedForZone : Scope::kAll;
}

bool BackendFinder::is_in(Scope scope, const Slice& slice, const Endpoint& endpoint) const {
  const auto has = [](const std::vector<NameHash>& names, NameHash name) {
    return name != 0 && std::ranges::count(names, name) > 0;
  };
  const bool is_here = node_ != 0 && endpoint.node == node_;
  switch (scope) {
    case Scope::kAll: break;
    case Scope::kOnThisNode: return is_here;
    case Scope::kReadyOnThisNode: return is_here && endpoint.ready;
    case Scope::kHintedForNode: return has(slice.hints_of(endpoint).nodes, node_);
    case Scope::kHintedForZone: return has(slice.hints_of(endpoint).zones, zone_);
  }
  return true;
}

Backends BackendFinder::collect(const SliceList& slices, const ServicePort& port,
                                Scope scope) const {
  Candidates candidates(most_used_);
  for (const Slice* slice : slices) {
    if (candidates.is_full()) break;
    for (const ServicePort& target : slice->ports) {
      if (!is_same_port(target, port)) continue;
      for (const Endpoint& endpoint : slice->endpoints) {
        if (!is_in(scope, *slice, endpoint)) continue;
        const Frontend listed{{endpoint.ip, target.port}, target.protocol};
        candidates.add(nearest_address(*slice, listed, address_space_), endpoint.ready);
      }
    }
  }
  return candidates.choose();
}

}  // namespace minion::proxy
