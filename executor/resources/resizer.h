// Resizes one pod in place. As on a kubelet, the pod has three sets of resources:
//
//   desired     in its spec
//   allocated   the last that the node had room for; they are in the journal
//   actual      what the runtime has given its containers; see lifecycle/resize.h
#pragma once

#include "executor/pods/desired_pod.h"
#include "executor/pods/journal.h"
#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/node_context.h"

namespace minion::executor {

class PodResizer {
 public:
  // The references must outlive it. `desired` is the worker's own, and so is always current.
  PodResizer(const NodeContext& node, const DesiredPod& desired, Journal& journal, Callback changed)
      : node_(node), desired_(desired), journal_(journal), changed_(std::move(changed)) {}

  // Call it when the desired pod has changed. Returns true if it has allocated a resize.
  bool allocate();
  // Call it at each sync. Returns true if a resize has begun or ended.
  bool carry_out(const Steps& steps, bool has_sandbox);
  // A resize may have come while the container was being made from this version of the pod.
  void container_created(const kube::Pod& from) { restart_where_policy_says(from, *pod_); }

  // The desired pod, with its allocated resources.
  const PodPointer& pod() const { return pod_; }
  const ResizeState& state() const { return state_; }
  // Whether the runtime may be giving the pod more than size(). A container or sandbox that is
  // starting or stopping may have an earlier size, and a call that has not returned may be setting
  // one.
  bool may_exceed_size() const { return in_progress_.value_or(true) || runtime_busy_; }
  // The pod's limits must be raised before a container starts within them.
  bool holds_up_starts() const { return state_.awaits_room || (calling_ && state_.error.empty()); }

  // What pod() takes of the node's room, and what it needs while a resize is deferred.
  contract::CpuAndMemory size() const { return size_; }
  contract::CpuAndMemory promised() const { return promised_; }

 private:
  contract::CpuAndMemory size_of(const kube::PodSpec& pod) const;
  void recover_allocation();
  void restart_where_policy_says(const kube::Pod& before, const kube::Pod& after);
  Task<> set_limits(ResizeStep step);

  const NodeContext& node_;
  const DesiredPod& desired_;
  Journal& journal_;
  Callback changed_;
  PodPointer pod_;
  contract::CpuAndMemory size_;
  contract::CpuAndMemory promised_;
  ResizeState state_;
  std::optional<bool> in_progress_;  // Not known before the first sync.
  bool runtime_busy_ = false;
  bool calling_ = false;
  Job applying_;
};

}  // namespace minion::executor
