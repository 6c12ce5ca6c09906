// One instance's containers, as Docker last described them.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "common/docker/client.h"
#include "executor/runtime/translate.h"

namespace minion::executor {

class ContainerCache {
 public:
  // These are called from inside the cache, and must not call it in turn.
  struct Hooks {
    std::function<void(Record&)> inspected;  // Before the record is kept. It may be amended.
    std::function<void(const Record&)> removed;
    std::function<void(const kube::Uid&)> changed;
  };

  ContainerCache(docker::Client& docker, Instance instance, Hooks hooks);

  bool empty() const { return records_.empty(); }
  const Record* find(const ContainerId& id) const;
  std::vector<kube::Uid> pods() const;
  std::vector<Container> containers(const kube::Uid& pod) const;  // The oldest first.

  // Afterwards the cache knows the container as it was at the call, or later.
  Task<Result<>> refresh(ContainerId id);

  // Lists the containers, and refreshes those that differ. After a gap in the events all may have.
  // A container that Docker does not answer about in time is left in doubt, and asked about again.
  enum class Depth { kDifferences, kEverything };
  Task<Result<>> synchronise(Depth depth, Duration patience = 5s);

  bool in_doubt(const ContainerId& id) const { return unanswered_.contains(id); }
  bool in_doubt(const kube::Uid& pod) const;

 private:
  // Answers may overtake each other. Each question takes a number, and an answer is dropped if a
  // later question about the same container has been answered.
  struct Questions {
    int asked = 0;
    int answered = 0;
  };
  std::shared_ptr<Questions> questions_about(const ContainerId& id);

  void keep(Record record);
  void drop(const ContainerId& id);

  docker::Client& docker_;
  Instance instance_;
  Hooks hooks_;
  std::map<ContainerId, Record> records_;
  std::map<ContainerId, kube::Uid> unanswered_;
  std::map<ContainerId, std::weak_ptr<Questions>> open_questions_;
};

}  // namespace minion::executor
