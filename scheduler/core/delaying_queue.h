#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "common/base/time.h"

namespace minion::scheduler {

// Keys that each become due at some time. If a key is added twice, the earlier time applies. Keys
// with the same time are taken in the order in which they were given that time.
template <class Key>
class DelayingQueue {
 public:
  DelayingQueue() = default;
  DelayingQueue(const DelayingQueue&) = delete;
  DelayingQueue& operator=(const DelayingQueue&) = delete;

  void add_at(TimePoint time, const Key& key) {
    const auto [entry, added] = positions_.try_emplace(key);
    if (!added && entry->second->first <= time) return;
    if (!added) order_.erase(entry->second);
    entry->second = order_.emplace(time, &entry->first);
  }
  // Ahead of every key that was added with a time.
  void add_now(const Key& key) { add_at(TimePoint::min(), key); }

  void cancel(const Key& key) {
    if (const auto entry = positions_.extract(key)) order_.erase(entry.mapped());
  }

  std::optional<Key> take_due(TimePoint now) {
    if (next() > now) return std::nullopt;
    auto entry = positions_.extract(*order_.begin()->second);
    order_.erase(order_.begin());
    return std::move(entry.key());
  }

  TimePoint next() const { return order_.empty() ? TimePoint::max() : order_.begin()->first; }

 private:
  using Order = std::multimap<TimePoint, const Key*>;

  Order order_;
  std::unordered_map<Key, typename Order::iterator> positions_;
};

}  // namespace minion::scheduler
