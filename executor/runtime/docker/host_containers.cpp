#include "executor/runtime/docker/host_containers.h"

#include "executor/runtime/docker/translate.h"

namespace minion::executor::docker {

Task<Result<std::vector<HostContainers::Entry>>> DockerHostContainers::list_under_mesos() {
  const auto listed = co_await client_.list(select_mesos_instances());
  if (!listed) co_return fail(listed.error());
  std::vector<Entry> entries;
  for (const api::ContainerSummary& container : *listed) {
    if (const auto labels = labels_of(container)) {
      entries.push_back({ContainerId(container.id), labels->owner, labels->identity,
                         container.status == "running"});
    }
  }
  co_return entries;
}

Task<> DockerHostContainers::finish_log(Entry container) {
  // If this fails, so does the removal, which reports it.
  if (container.runs) (void)co_await client_.stop(container.id.str(), 0s);
  co_await logs_.finish_for_dead_minion(container);
}

Task<Result<>> DockerHostContainers::remove(ContainerId id) {
  auto removed = co_await client_.remove(id.str());
  if (!removed && !removed.error().as<api::Refusal>()) {
    removed.error().code = code_of(RuntimeError::kUnavailable);
  }
  co_return removed;
}

}  // namespace minion::executor::docker
