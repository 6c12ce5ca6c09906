// A PodDisruptionBudget, with the status that its controller last wrote.
#pragma once

#include <memory>

#include "scheduler/model/selector.h"

namespace minion::scheduler {

struct Budget {
  kube::Meta meta;
  std::optional<Selector> pods;
  std::int64_t allowed = 0;     // How many ready pods may be evicted now.
  bool allows_unready = false;  // Whether unready pods may be evicted regardless.
};

using BudgetPointer = std::shared_ptr<const Budget>;

inline Budget decode_budget(JsonView object) {
  const JsonView status = object["status"];
  const bool current =
      status["observedGeneration"].integer() >= object["metadata"]["generation"].integer();
  const std::int64_t desired = status["desiredHealthy"].integer();
  // Kubernetes requires a client that does not know the policy to allow no such eviction.
  const std::string policy = object["spec"]["unhealthyPodEvictionPolicy"].string("IfHealthyBudget");
  const bool healthy = desired > 0 && status["currentHealthy"].integer() >= desired;
  return {.meta = kube::decode_meta(object),
          .pods = decode_label_selector(object["spec"]["selector"]),
          .allowed = current ? status["disruptionsAllowed"].integer() : 0,
          .allows_unready = policy == "AlwaysAllow" || (policy == "IfHealthyBudget" && healthy)};
}

}  // namespace minion::scheduler
