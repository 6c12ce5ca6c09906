// Which pod goes when a threshold is met, and what it is told. No I/O.
#pragma once

#include <vector>

#include "common/kube/meta.h"
#include "common/kube/pod_spec.h"
#include "executor/eviction/observation.h"

namespace minion::executor::eviction {

struct Candidate {
  kube::Uid pod;
  std::int64_t priority = 0;
  std::int64_t request = 0;
  std::int64_t usage = 0;  // What its eviction would free.
};

Candidate candidate_of(const kube::Uid& uid, const kube::PodSpec& pod, Resource resource,
                       std::int64_t usage);

// A kubelet's order: pods above their request, then the lowest priority, then the furthest above
// its request.
std::vector<Candidate> rank(std::vector<Candidate> candidates);

// Leaves out the pods that have next to nothing of the resource.
std::vector<Candidate> worth_evicting(std::vector<Candidate> candidates,
                                      const Observation& shortage);

// Whether evicting them all would end the shortage, or at least double what is left. If not, the
// cause lies elsewhere, and no pod is evicted for it.
bool can_relieve(const std::vector<Candidate>& candidates, const Observation& shortage);

// The pod to evict next, by the three rules above.
std::optional<kube::Uid> choose_victim(std::vector<Candidate> candidates,
                                       const Observation& shortage);

// `usage` is by container name.
std::string eviction_message(const Observation& shortage, const kube::PodSpec& pod,
                             const std::map<std::string, std::int64_t>& usage);

}  // namespace minion::executor::eviction
