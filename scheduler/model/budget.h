// A PodDisruptionBudget, as its controller last summed it up.
#pragma once

#include <memory>

#include "scheduler/model/selector.h"

namespace minion::scheduler {

struct Budget {
  kube::Meta meta;
  std::optional<Selector> pods;
  std::int64_t allowed = 0;     // Disruptions of pods that are ready.
  bool allows_unready = false;  // Without counting them.
};

using BudgetPointer = std::shared_ptr<const Budget>;

inline Budget decode_budget(JsonView object) {
  const JsonView status = object["status"];
  const bool current =
      status["observedGeneration"].integer() >= object["metadata"]["generation"].integer();
  const std::int64_t desired = status["desiredHealthy"].integer();
  // Kubernetes asks that a policy which is unknown here allow nothing.
  const std::string policy = object["spec"]["unhealthyPodEvictionPolicy"].string("IfHealthyBudget");
  const bool healthy = desired > 0 && status["currentHealthy"].integer() >= desired;
  return {.meta = kube::decode_meta(object),
          .pods = decode_label_selector(object["spec"]["selector"]),
          .allowed = current ? status["disruptionsAllowed"].integer() : 0,
          .allows_unready = policy == "AlwaysAllow" || (policy == "IfHealthyBudget" && healthy)};
}

}  // namespace minion::scheduler
