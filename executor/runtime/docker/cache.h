// One instance's containers, as Docker last described them.
#pragma once

#include <functional>
#include <map>

#include "executor/runtime/container_index.h"
#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/docker/translate.h"

namespace minion::executor::docker {

class ContainerCache {
 public:
  // These are called from inside the cache. They may read it, and must not change it.
  struct Hooks {
    std::function<void(ContainerRecord&)> inspected;  // It may amend the record before it is kept.
    std::function<void(const ContainerRecord&)> removed;
    std::function<void(const kube::Uid&)> changed;
  };

  ContainerCache(api::Client& docker, Instance instance, Hooks hooks);

  const ContainerIndex& index() const { return index_; }
  const ContainerRecord* find(const ContainerId& id) const;
  std::vector<const ContainerRecord*> records_of(const kube::Uid& pod) const;

  // Afterwards the cache knows the container as it was at the call, or later.
  Task<Result<>> refresh(ContainerId id);

  // Lists the containers, and refreshes those that differ. After a gap in the events all may have.
  // A container that Docker does not answer about in time is left in doubt, and asked about again.
  enum class Depth { kDifferences, kEverything };
  Task<Result<>> synchronise(Depth depth, Duration timeout = 5s);

  bool in_doubt(const ContainerId& id) const { return unanswered_.contains(id); }
  bool in_doubt(const kube::Uid& pod) const;

 private:
  struct Entry {
    ContainerRecord record;
    std::string status;  // Docker's word for its state, to compare with a list.
  };

  // Docker's answers may overtake each other. So each inspection of a container takes a number, and
  // its answer is dropped if that of a later one has come. Those under way share one of these.
  struct Inspections {
    int begun = 0;
    int answered = 0;
  };
  std::shared_ptr<Inspections> inspections_of(const ContainerId& id);

  void keep(ContainerRecord record, std::string status);
  void drop(const ContainerId& id);

  api::Client& docker_;
  Instance instance_;
  Hooks hooks_;
  std::map<ContainerId, Entry> entries_;
  ContainerIndex index_;
  std::map<ContainerId, kube::Uid> unanswered_;
  std::map<ContainerId, std::weak_ptr<Inspections>> under_way_;
};

}  // namespace minion::executor::docker
