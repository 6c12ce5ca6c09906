#include "executor/pods/containers/remover.h"

#include <algorithm>

#include "executor/runtime/saved_logs.h"

namespace minion::executor {

Task<Result<>> remove_sandbox(const NodeContext& node, ContainerId id) {
  const Result<> detached =
      co_await node.network.detach(id, node.runtime.locate(id).network_namespace);
  if (!detached) co_return detached;
  co_return co_await node.runtime.sandboxes().remove(id);
}

void ContainerRemover::carry_out(const std::vector<ContainerId>& unwanted,
                                 const std::vector<Container>& all) {
  for (const Container& container : all) {
    const ContainerId& id = container.id;
    if (removals_.contains(id) || std::count(unwanted.begin(), unwanted.end(), id) == 0) continue;
    removals_[id] = Job(node_.loop, remove(id, container.identity));
  }
}

// A log that cannot be saved is given up, since a full disk is no reason to leave more on it.
Task<> ContainerRemover::save(ContainerId id, ContainerIdentity identity) {
  const auto permit = co_await node_.log_savers->acquire();
  const std::string pod_dir = node_.instance.disk_dir() + "/" + identity.pod_uid.str();
  const auto saved = co_await save_log(node_.loop, node_.runtime.streams(), pod_dir, id, identity);
  if (saved || !saves_logs_) co_return;
  log::warning("pod {}/{}: the log of container {} is lost: {}", identity.pod_namespace,
               identity.pod_name, identity.name, saved.error().message);
}

Task<> ContainerRemover::remove(ContainerId id, ContainerIdentity identity) {
  if (saves_logs_ && !identity.is_sandbox()) co_await save(id, identity);
  auto removing =
      identity.is_sandbox() ? remove_sandbox(node_, id) : node_.runtime.containers().remove(id);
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
