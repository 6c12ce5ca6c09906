// Containers and sandboxes by pod, so that a look at one pod costs nothing for the others. No I/O.
#pragma once

#include <map>
#include <vector>

#include "executor/runtime/types.h"

namespace minion::executor {

class ContainerIndex {
 public:
  // A pod is here only while it has a container or a sandbox. Its oldest comes first.
  using Pods = std::map<kube::Uid, std::vector<Container>>;

  const Pods& pods() const { return pods_; }
  const std::vector<Container>& of(const kube::Uid& pod) const;

  // Each returns whether it has changed anything.
  bool put(const Container& container);
  bool remove(const kube::Uid& pod, const ContainerId& id);

 private:
  Pods pods_;
};

}  // namespace minion::executor
