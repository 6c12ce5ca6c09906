#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/base/time.h"

namespace minion::scheduler {

// When to look at each thing next. Of two times for one key the earlier stands.
template <class Key>
class Agenda {
 public:
  void at(TimePoint time, const Key& key) {
    const auto [entry, added] = times_.emplace(key, time);
    if (!added && entry->second <= time) return;
    order_.erase({entry->second, key});
    entry->second = time;
    order_.emplace(time, key);
  }
  void soon(const Key& key) { at(TimePoint::min(), key); }

  void cancel(const Key& key) {
    if (auto entry = times_.extract(key)) order_.erase({entry.mapped(), key});
  }

  std::optional<Key> take_due(TimePoint now) {
    if (next() > now) return std::nullopt;
    Key key = std::move(order_.extract(order_.begin()).value().second);
    times_.erase(key);
    return key;
  }

  TimePoint next() const { return order_.empty() ? TimePoint::max() : order_.begin()->first; }

 private:
  std::map<Key, TimePoint> times_;
  std::set<std::pair<TimePoint, Key>> order_;
};

}  // namespace minion::scheduler
