// Pods for which a node has been chosen, and which wait for a plugin's Preparation, such as the
// binding of a volume, before they get a task. They hold no offer meanwhile.
//
// The Reservation is part of the QueuedPod. When it fails, or the pod leaves the queue, all that it
// held is free again.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class PreBinder {
 public:
  PreBinder(Context& context, const AgentTable& agents, PodTable& pods, SchedulingQueue& queue,
            const CandidateBuilder& candidates)
      : context_(context), agents_(agents), pods_(pods), queue_(queue), candidates_(candidates) {}

  // Reserves the node, and sends the preparation's writes.
  void begin(QueuedPod& queued, const std::string& node_name, Claim claim, Preparation preparation);
  // `placer` is the pod's. Returns true if the pod is to look for offers now.
  bool review(QueuedPod& queued, const Placer& placer);
  void write_ended(const kube::Uid& uid, const Write& write, const Result<>& outcome);

 private:
  void abandon(QueuedPod& queued, const std::string& why);

  Context& context_;
  const AgentTable& agents_;
  PodTable& pods_;
  SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
};

}  // namespace minion::scheduler
