#include "executor/pods/containers/remover.h"

#include <algorithm>

#include "common/base/background.h"
#include "executor/runtime/logs/pod_logs.h"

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

Task<> ContainerRemover::remove_log(ContainerId id, kube::Uid pod) {
  auto removing =
      in_background(node_.loop, [pod_dir = node_.instance.disk_dir() + "/" + pod.str(), id] {
        if (const auto log = find_container_log(pod_dir, id)) remove_container_log(*log);
        return Result<>();
      });
  (void)co_await removing;
}

Task<> ContainerRemover::remove(ContainerId id, ContainerIdentity identity) {
  auto removing =
      identity.is_sandbox() ? remove_sandbox(node_, id) : node_.runtime.containers().remove(id);
  const auto removed = co_await removing;
  if (removed) {
    warning_.clear();
    if (!keeps_logs_ && !identity.is_sandbox()) co_await remove_log(id, identity.pod_uid);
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
