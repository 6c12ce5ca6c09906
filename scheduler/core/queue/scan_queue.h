// Tests the waiting pods that are due, and tells their owners why they wait.
//
// A pod for which no agent is feasible says so at once, and leaves offers suppressed. Any other pod
// asks for a REVIVE, and does so again whenever its set of feasible agents changes.
#pragma once

#include "scheduler/core/queue/feasibility.h"
#include "scheduler/core/queue/pre_bind.h"

namespace minion::scheduler {

class QueueScanner {
 public:
  QueueScanner(const Context& context, const AgentTable& agents, SchedulingQueue& queue,
               const CandidateBuilder& candidates, PreBinder& pre_binder)
      : context_(context),
        agents_(agents),
        queue_(queue),
        candidates_(candidates),
        pre_binder_(pre_binder) {}

  void run();

 private:
  void review(QueuedPod& queued, FeasibilityCheck& feasibility);
  void test_against_agents(QueuedPod& queued, FeasibilityCheck& feasibility);

  const Context& context_;
  const AgentTable& agents_;
  SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
  PreBinder& pre_binder_;
};

}  // namespace minion::scheduler
