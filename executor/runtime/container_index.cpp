#include "executor/runtime/container_index.h"

#include <algorithm>
#include <tuple>

namespace minion::executor {

const std::vector<Container>& ContainerIndex::of(const kube::Uid& pod) const {
  static const std::vector<Container> kNone;
  const auto found = pods_.find(pod);
  return found != pods_.end() ? found->second : kNone;
}

bool ContainerIndex::put(const Container& container) {
  std::vector<Container>& all = pods_[container.identity.pod_uid];
  if (std::find(all.begin(), all.end(), container) != all.end()) return false;
  std::erase_if(all, [&](const Container& other) { return other.id == container.id; });
  const auto newer = std::find_if(all.begin(), all.end(), [&](const Container& other) {
    return std::tie(container.created, container.id) < std::tie(other.created, other.id);
  });
  all.insert(newer, container);
  return true;
}

bool ContainerIndex::remove(const kube::Uid& pod, const ContainerId& id) {
  const auto found = pods_.find(pod);
  if (found == pods_.end()) return false;
  const auto removed =
      std::erase_if(found->second, [&](const Container& container) { return container.id == id; });
  if (found->second.empty()) pods_.erase(found);
  return removed > 0;
}

}  // namespace minion::executor
