// Which of the endpoints in a Service's slices get the connections to one of its ports.
#pragma once

#include "proxy/plan.h"

namespace minion::proxy {

class BackendFinder {
 public:
  // The references must outlive it. A list that it gives may be longer than `most_used`, but only
  // by a fixed factor.
  BackendFinder(const Service& service, const Slices& slices, const Host& host,
                std::size_t most_used);

  // Those on any node, or as near to this one as their hints ask.
  Backends anywhere(const ServicePort& port) const;
  Backends on_this_node(const ServicePort& port) const;
  std::size_t count_ready_on_this_node(const ServicePort& port) const;

 private:
  using SliceList = std::vector<const Slice*>;
  enum class Scope { kAll, kOnThisNode, kReadyOnThisNode, kHintedForNode, kHintedForZone };

  Scope hinted_scope(const SliceList& slices, const ServicePort& port) const;
  bool is_in(Scope scope, const Slice& slice, const Endpoint& endpoint) const;
  Backends find(const ServicePort& port, Scope scope) const;
  Backends collect(const SliceList& slices, const ServicePort& port, Scope scope) const;

  std::size_t most_used_;
  NameHash node_;
  NameHash zone_;
  NameHash address_space_;  // Zero if pods' own addresses are not to replace their host ports.
  SliceList preferred_;
  SliceList fallback_;  // For a port that has no backend in the preferred ones.
};

}  // namespace minion::proxy
