#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "common/base/time.h"

namespace minion::scheduler {

// When to look at each thing next. Of two times for one key the earlier stands, and keys with the
// same time come in the order in which they were given it.
template <class Key>
class Agenda {
 public:
  Agenda() = default;
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;

  void at(TimePoint time, const Key& key) {
    const auto [entry, added] = places_.try_emplace(key);
    if (!added && entry->second->first <= time) return;
    if (!added) order_.erase(entry->second);
    entry->second = order_.emplace(time, &entry->first);
  }
  void soon(const Key& key) { at(TimePoint::min(), key); }

  void cancel(const Key& key) {
    if (const auto entry = places_.extract(key)) order_.erase(entry.mapped());
  }

  std::optional<Key> take_due(TimePoint now) {
    if (next() > now) return std::nullopt;
    auto entry = places_.extract(*order_.begin()->second);
    order_.erase(order_.begin());
    return std::move(entry.key());
  }

  TimePoint next() const { return order_.empty() ? TimePoint::max() : order_.begin()->first; }

 private:
  using Order = std::multimap<TimePoint, const Key*>;

  Order order_;
  std::unordered_map<Key, typename Order::iterator> places_;
};

}  // namespace minion::scheduler
