#include "scheduler/core/endpoints/plan_writes.h"

namespace minion::scheduler {
namespace {

// Slices with a ready endpoint are the first to be written and the last to go. A proxy that saw
// only the others would turn to terminating pods, which may have exited already.
enum class Rank { kWriteReady, kWriteOther, kRemoveOther, kRemoveReady };

Rank rank_of_write(const Slice& slice) {
  return slice.has_ready_endpoint ? Rank::kWriteReady : Rank::kWriteOther;
}

}  // namespace

std::vector<SliceWrite> plan_writes(std::map<std::string, Json> wanted,
                                    const std::map<std::string, const Slice*>& present) {
  std::multimap<Rank, SliceWrite> ordered;
  for (const auto& [name, slice] : present) {
    if (auto entry = wanted.extract(name)) {
      const Slice next = decode_slice(entry.mapped());
      if (next.content == slice->content) continue;
      ordered.emplace(rank_of_write(next),
                      SliceWrite{SliceWrite::kReplace, name, std::move(entry.mapped()),
                                 slice->meta.resource_version});
    } else if (!slice->meta.deletion_time) {
      ordered.emplace(slice->has_ready_endpoint ? Rank::kRemoveReady : Rank::kRemoveOther,
                      SliceWrite{SliceWrite::kRemove, name, Json::object()});
    }
  }
  for (auto& [name, body] : wanted) {
    const Rank rank = rank_of_write(decode_slice(body));
    ordered.emplace(rank, SliceWrite{SliceWrite::kCreate, name, std::move(body)});
  }
  std::vector<SliceWrite> writes;
  writes.reserve(ordered.size());
  for (auto& [rank, write] : ordered) writes.push_back(std::move(write));
  return writes;
}

}  // namespace minion::scheduler
