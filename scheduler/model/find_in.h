#pragma once

namespace minion::scheduler {

// A pointer to the map's value for the key, or nullptr.
template <class Map, class Key>
auto* find_in(Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace minion::scheduler
