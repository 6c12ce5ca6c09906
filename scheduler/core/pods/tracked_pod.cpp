#include "scheduler/core/pods/tracked_pod.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

bool TrackedPod::had_task(const mesos::TaskId& id) const {
  return std::ranges::count(past_tasks_, id) > 0;
}

std::vector<std::string> TrackedPod::holds() const {
  if (task_holds_) return *task_holds_;
  const std::string* list = find_in(pod_->meta.annotations, kHoldsAnnotation);
  if (list == nullptr || !pod_->was_given_task()) return {};
  return split(*list, ',');
}

HostPortsPointer TrackedPod::host_ports() const {
  if (task_ports_) return *task_ports_;
  return share(has_task() ? all_host_ports(*pod_) : fixed_host_ports(*pod_));
}

void TrackedPod::back_off(Context& context) {
  if (!backoff_) {
    const Settings& settings = context.settings();
    const Demand demand = demand_of(*pod_, settings)
                              .value_or(Demand{.initial_backoff = settings.initial_pod_backoff,
                                               .max_backoff = settings.max_pod_backoff});
    backoff_.emplace(demand.initial_backoff, demand.max_backoff);
  }
  backoff_until_ = context.now() + backoff_->next(context.random());
}

}  // namespace minion::scheduler
