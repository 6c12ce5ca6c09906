#include "executor/eviction/ranking.h"

#include <algorithm>
#include <tuple>

#include "common/contract/resources.h"

namespace minion::executor::eviction {
namespace {

std::int64_t amount_in(const kube::ResourceList& list, Resource resource) {
  if (resource == Resource::kMemory) return list.memory.value_or(Bytes()).count;
  return resource == Resource::kStorage ? list.ephemeral_storage.value_or(Bytes()).count : 0;
}

}  // namespace

Candidate candidate_of(const kube::Uid& uid, const kube::PodSpec& pod, Resource resource,
                       std::int64_t usage) {
  const std::int64_t request =
      resource == Resource::kMemory
          ? contract::pod_resources(pod, contract::kNoDefaults).requests.memory.count
          : amount_in(contract::other_requests(pod), resource);
  return {uid, pod.priority, request, usage};
}

std::vector<Candidate> rank(std::vector<Candidate> candidates) {
  const auto key = [](const Candidate& each) {
    return std::tuple(each.usage <= each.request, each.priority, each.request - each.usage);
  };
  std::stable_sort(candidates.begin(), candidates.end(),
                   [&](const Candidate& a, const Candidate& b) { return key(a) < key(b); });
  return candidates;
}

std::vector<Candidate> worth_evicting(std::vector<Candidate> candidates,
                                      const Observation& shortage) {
  std::int64_t largest = 0;
  for (const Candidate& each : candidates) largest = std::max(largest, each.usage);
  // Many small pods can cause a shortage together, so a pod is small only beside a larger one.
  const std::int64_t little = std::min(shortage.threshold / 50, largest / 10);
  std::erase_if(candidates, [&](const Candidate& each) { return each.usage <= little; });
  return candidates;
}

bool can_relieve(const std::vector<Candidate>& candidates, const Observation& shortage) {
  Bytes total;  // For its sum, which cannot overflow.
  for (const Candidate& each : candidates) total += Bytes(each.usage);
  const std::int64_t threshold = shortage.threshold;
  // Less than nothing is left of an amount that the kernel does not enforce.
  const std::int64_t overdrawn = std::max<std::int64_t>(-shortage.available, 0);
  const std::int64_t enough = std::min(threshold - shortage.available,
                                       overdrawn + std::max(shortage.available, threshold / 10));
  return total.count > 0 && total.count >= std::max(enough, threshold / 50);
}

std::optional<kube::Uid> choose_victim(std::vector<Candidate> candidates,
                                       const Observation& shortage) {
  candidates = worth_evicting(std::move(candidates), shortage);
  if (!can_relieve(candidates, shortage)) return std::nullopt;
  return rank(std::move(candidates)).front().pod;
}

std::string eviction_message(const Observation& shortage, const kube::PodSpec& pod,
                             const std::map<std::string, std::int64_t>& usage) {
  const Resource resource = shortage.resource;
  std::string message =
      fmt::format("The node was low on resource: {}. Threshold quantity: {}, available: {}. ",
                  to_string(resource), format_amount(resource, shortage.threshold),
                  format_amount(resource, std::max<std::int64_t>(shortage.available, 0)));
  if (resource == Resource::kInodes || resource == Resource::kPids) return message;
  for (const kube::Container& container : pod.containers) {
    const auto used = usage.find(container.name);
    const std::int64_t request = amount_in(container.requests, resource);
    if (used == usage.end() || used->second <= request) continue;
    message +=
        fmt::format("Container {} was using {}, request is {}, has larger consumption of {}. ",
                    container.name, Bytes(used->second), Bytes(request), to_string(resource));
  }
  return message;
}

}  // namespace minion::executor::eviction
