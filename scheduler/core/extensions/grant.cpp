#include "scheduler/core/extensions/grant.h"

namespace minion::scheduler {
namespace {

// An executor can have only so many tasks, so none is spent on less than this part of a request.
constexpr contract::CpuAndMemory kSmallestPart{Millicpu(10), mebibytes(16)};

}  // namespace

std::optional<contract::CpuAndMemory> size_of_grant(const contract::ExtensionRequest& request,
                                                    contract::CpuAndMemory free) {
  const contract::CpuAndMemory wanted = request.extension.size;
  free = contract::larger(free, {});
  if (free.covers(wanted)) return wanted;
  const contract::CpuAndMemory part = contract::smaller(wanted, free);
  const bool worth_a_task = part.cpu >= kSmallestPart.cpu || part.memory >= kSmallestPart.memory;
  return request.divisible && worth_a_task ? std::optional(part) : std::nullopt;
}

}  // namespace minion::scheduler
