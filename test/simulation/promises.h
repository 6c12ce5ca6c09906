// What no failure may break. They are judged on the truth, and on nothing that Minion believes.
//
//   1. No pod runs twice, and a deleted pod never returns.
//   2. A pod is harmed only by a fault that destroys its containers.
//   3. Nothing runs that Mesos does not account for, and nothing is left behind. No container is
//      given more CPU than Mesos holds for its pod.
//   4. Once faults stop, every pod that fits runs, and every pod that does not says why. Every
//      resize that has room is done, and Mesos's count has followed each pod's use.
#pragma once

#include <set>

#include "engine.h"

namespace minion::simulation {

class Promises {
 public:
  explicit Promises(Cluster& cluster) : cluster_(cluster), world_(cluster.world) {}

  // A fault has destroyed something of the pod, so it may fail.
  void allow_failure(const kube::Uid& pod) { may_fail_.insert(pod); }
  // An operator has asked for the node's pods to go.
  void allow_evictions(const std::string& node) { rolled_.insert(node); }

  // The host's executor may have had to end an extension task that was still needed, since its
  // record was damaged or the master did not know it.
  void note_lost_extension(const std::string& host) { with_lost_extensions_.insert(host); }

  // Only the scheduler's memory says that a host whose Node was deleted has pods' directories.
  void allow_leftovers(const Host& host);

  void started(const Container& container);
  void stopping(const Engine::Containers& all, const ContainerId& id);
  void evicting(const Pod& pod);
  // These two also make the change in the API server.
  void set_status(const Pod& pod, const kube::PodStatus& status);
  void finish_deletion(const kube::Uid& pod);

  // A container or a task has changed.
  void note_change() { changed_ = true; }
  void check();

  // Says what is not yet as it must be once the faults have stopped, if anything is.
  std::optional<std::string> find_unsettled() const;

 private:
  bool may_be_stopped(const Pod& pod) const;
  std::size_t running(const kube::Uid& pod) const;
  bool fits(const Pod& pod) const;
  std::optional<std::string> find_unsettled_in(const Pod& pod) const;
  std::optional<std::string> find_unsettled_in(const Host& host) const;

  Cluster& cluster_;
  World& world_;
  bool changed_ = false;
  std::set<std::string> with_lost_extensions_;
  std::set<kube::Uid> may_fail_;
  std::set<kube::Uid> may_be_left_;
  std::set<kube::Uid> have_run_;
  std::set<kube::Uid> over_;
  std::set<std::string> rolled_;
};

}  // namespace minion::simulation
