#include "executor/pods/containers/remover.h"

#include <algorithm>

namespace minion::executor {

void ContainerRemover::carry_out(const std::vector<ContainerId>& unwanted,
                                 const std::vector<Container>& all) {
  for (const Container& container : all) {
    const ContainerId& id = container.id;
    if (removals_.contains(id) || std::count(unwanted.begin(), unwanted.end(), id) == 0) continue;
    removals_[id] = Job(node_.loop, remove(id, container.identity));
  }
}

Task<> ContainerRemover::remove(ContainerId id, ContainerIdentity identity) {
  Runtime& runtime = node_.runtime;
  auto removing =
      identity.is_sandbox() ? runtime.sandboxes().remove(id) : runtime.containers().remove(id);
  const auto removed = co_await removing;
  if (removed) {
    warning_.clear();
  } else {
    warning_.report(fmt::format("cannot remove a container of pod {}/{}: {}",
                                identity.pod_namespace, identity.pod_name,
                                removed.error().message));
    co_await sleep(node_.loop, 1s);
  }
  on_ended_();
  removals_.erase(id);
}

}  // namespace minion::executor
