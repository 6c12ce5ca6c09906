#include "executor/resources/extension_plan.h"

#include <algorithm>

namespace minion::executor {
namespace {

using contract::CpuAndMemory;
using Purpose = ExtensionPlan::Request::Purpose;

constexpr std::int64_t kStepInMebibytes = 16;
// An owner that has more has them replaced by one, since Mesos pays for each task.
constexpr std::size_t kMostExtensions = 4;

// With a quarter more than it uses, an owner that keeps growing needs few tasks.
Bytes with_headroom(Bytes use, std::optional<Bytes> limit) {
  const std::int64_t steps = (use + Bytes(use.count / 4)).mebibytes_rounded_up() / kStepInMebibytes;
  const Bytes ample = mebibytes((steps + 1) * kStepInMebibytes);
  if (!limit || *limit >= ample) return ample;
  return mebibytes(std::max(*limit, use).mebibytes_rounded_up());
}

// A pod whose limit has been lowered cannot reach its earlier peak again.
Bytes reachable_peak(const OwnerFacts& owner) {
  if (!owner.memory_limit) return owner.peak_use;
  return std::min(owner.peak_use, std::max(*owner.memory_limit, owner.latest_use));
}

bool has_outgrown_its_size(const OwnerFacts& owner) {
  return reachable_peak(owner) > std::max(owner.base.memory, owner.promised.memory);
}

// What the owner would best hold.
CpuAndMemory right_size(const OwnerFacts& owner) {
  const CpuAndMemory size = larger(owner.base, owner.promised);
  if (!has_outgrown_its_size(owner)) return size;
  return larger(size, {{}, with_headroom(reachable_peak(owner), owner.memory_limit)});
}

// Use that wavers must change nothing, so for its sake a task is replaced only if a quarter of the
// memory would go back.
bool is_too_much(const OwnerFacts& owner, CpuAndMemory held) {
  const CpuAndMemory surplus = shortfall(held, right_size(owner));
  const Bytes tolerated(has_outgrown_its_size(owner) ? held.memory.count / 4 : 0);
  return surplus.cpu > Millicpu() || surplus.memory > tolerated;
}

// What the extensions must go on holding for the owner to have `wanted`, as far as it has that now.
CpuAndMemory share_of_extensions(const OwnerFacts& owner, CpuAndMemory wanted) {
  return shortfall(smaller(wanted, owner.held()), owner.base);
}

// The smallest extension that is enough alone, or else those that cannot be spared.
Extensions choose_to_keep(Extensions extensions, CpuAndMemory needed) {
  if (needed == CpuAndMemory()) return {};
  std::ranges::stable_sort(extensions, {}, [](const contract::Extension& extension) {
    return std::pair(extension.size.memory, extension.size.cpu);
  });
  for (const contract::Extension& extension : extensions) {
    if (extension.size.covers(needed)) return {extension};
  }
  for (auto index = std::ssize(extensions) - 1; index >= 0; --index) {
    Extensions others = extensions;
    others.erase(others.begin() + index);
    if (total_of(others).covers(needed)) extensions = std::move(others);
  }
  return extensions;
}

Extensions without(Extensions all, const Extensions& some) {
  std::erase_if(
      all, [&](const contract::Extension& each) { return std::ranges::count(some, each) > 0; });
  return all;
}

}  // namespace

ExtensionPlan plan_extensions(const OwnerFacts& owner) {
  const CpuAndMemory needed = share_of_extensions(owner, right_size(owner));
  const Extensions kept =
      owner.keeps_all ? owner.extensions : choose_to_keep(owner.extensions, needed);

  ExtensionPlan plan{.give_back = without(owner.extensions, kept)};
  const CpuAndMemory held = owner.base + total_of(kept);
  if (owner.sustained_use > held.memory) {
    // An owner has one request at a time, so this one also has the CPU that a resize waits for.
    plan.request = {Purpose::kGrowth,
                    {shortfall(owner.promised, held).cpu,
                     with_headroom(owner.latest_use, owner.memory_limit) - held.memory}};
  } else if (!held.covers(owner.promised)) {
    plan.request = {Purpose::kResize, shortfall(owner.promised, held)};
  } else if (owner.keeps_all) {
    return plan;
  } else if (is_too_much(owner, held)) {
    plan.request = {Purpose::kReplacement, needed};
    plan.request->expendable =
        without(kept, choose_to_keep(kept, share_of_extensions(owner, owner.promised)));
  } else if (kept.size() > kMostExtensions) {
    plan.request = {Purpose::kReplacement, shortfall(right_size(owner), owner.base)};
  }
  return plan;
}

}  // namespace minion::executor
