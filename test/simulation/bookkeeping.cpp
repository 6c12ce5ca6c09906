#include "bookkeeping.h"

#include <algorithm>

namespace minion::simulation {

const char* find_stale_books(const scheduler::State& state) {
  using scheduler::find_in;
  std::size_t residents = 0;
  std::map<std::string_view, std::int64_t> counted;
  for (const auto& [uid, record] : state.pods) {
    const bool is_read = record.orphan == scheduler::PodRecord::Orphan::kReading;
    if (is_read && !state.pods_being_read.contains(uid)) return "the pods being read";
    const bool is_there = !record.pod->finished() && !record.node_name().empty();
    if (is_there && (!record.task.empty() || record.pod->is_mirror())) {
      ++counted[record.node_name()];
    }
    const auto* node = is_there ? find_in(state.nodes, record.node_name()) : nullptr;
    if (node != nullptr) ++residents;
    if (node != nullptr && (record.listing.node != *node || record.listing.pod != record.pod)) {
      return "a pod's listing";
    }
  }
  if (state.cluster.residents.size() != residents) return "the residents";
  for (const auto& [node, tenants] : state.tenants) {
    if (counted[node] != tenants.counted) return "a node's count of pods";
  }
  const auto is_hopeful = [](const auto& entry) { return entry.second.suitable_agents != 0; };
  if (std::count_if(state.queue.begin(), state.queue.end(), is_hopeful) != state.hopeful_pods) {
    return "the count of hopeful pods";
  }
  return nullptr;
}

}  // namespace minion::simulation
