// Keeps the Cluster that plugins see in step with the pods, their tasks and their reservations.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// What plugins have given a pod that has a task or is bound.
std::vector<std::string> holds_of(const State& state, const PodRecord& record);

// To be called when the pod, its task, its task's node or placement, or its reservation changes.
void relist(State& state, PodRecord& record);
// Before the record is erased.
void unlist(State& state, PodRecord& record);
// After a Node of that name has come, changed or gone.
void relist_tenants(State& state, const std::string& node_name);

// Shows plugins a cluster in which some pods are elsewhere, for as long as it lives.
class Supposition {
 public:
  explicit Supposition(State& state) : state_(state) {}
  Supposition(const Supposition&) = delete;
  Supposition& operator=(const Supposition&) = delete;
  ~Supposition();

  // Only if it is nowhere yet.
  void add(PodRecord& record, const NodePointer& node);
  void remove(PodRecord& record);
  void restore(PodRecord& record);

 private:
  State& state_;
  std::vector<PodRecord*> moved_;
};

}  // namespace minion::scheduler
