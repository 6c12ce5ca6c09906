// Finds the pod that is to blame for a FailedLaunch. Mesos does not say which task it was, so the
// scheduler finds out on that same agent, where a second failure harms no other pod:
//
// 1. Each pod of the launch becomes a suspect, which may go to no other agent.
// 2. The agent has just lost all its tasks. It is kept empty, and the largest suspect is launched
//    there alone.
// 3. If that task starts, all the agent's suspects are cleared. If it fails in the same way, the
//    pod and the suspects of its size are barred, and the next largest is tried.
// 4. If no suspect is left and no task has started, a start task is launched. If even that fails,
//    the fault is the agent's, and the barred pods are cleared.
//
// If only the sum of the CPU limits is at fault, the agent's LimitCeiling prevents a repeat.
//
// A suspect that cannot be tried is cleared after at most 10 minutes. An annotation on the pod
// tells the next scheduler of all this. The pod's owner can forge that annotation, so it never
// keeps pods off an agent that has tasks.
#pragma once

#include "scheduler/core/agents/agent_table.h"
#include "scheduler/core/queue/scheduling_queue.h"
#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {

class FailedLaunchTracker final : private PodObserver {
 public:
  FailedLaunchTracker(Context& context, RescanTimer& rescan, PodTable& pods, const TaskTable& tasks,
                      AgentTable& agents, SchedulingQueue& queue, OfferPool& offers);

  // Null unless the pod is a suspect or is barred.
  const FailedLaunch* find(const kube::Uid& pod) const;
  bool is_suspect(const kube::Uid& pod) const { return suspects_.contains(pod); }
  std::string describe(const FailedLaunch& launch) const;
  // Why the pod may be launched nowhere.
  Refusal why_barred(const Pod& pod) const;

  // Whether this suspect is the one to launch now on that agent.
  bool is_next_suspect(const TrackedAgent& agent, const kube::Uid& pod) const;
  // Whether the agent takes only suspects and start tasks for now.
  bool is_kept_empty(const TrackedAgent& agent) const;
  // Whether the agent has reached step 4.
  bool needs_start_task(const TrackedAgent& agent) const;
  // Whether the task is a suspect's, and must be killed so that the pods that ran there fit again.
  bool crowds_out_earlier_pods(const TrackedAgent& agent, const TrackedTask& task) const;

  // For an update that is_failed_cgroup_update(), after its task has been removed. Returns true if
  // this class will acknowledge the update. It does so once the pod has the annotation, so that
  // Mesos repeats the update to the next scheduler if this one dies before then.
  [[nodiscard]] bool launch_failed(const mesos::TaskStatus& status);
  void task_started(TrackedAgent& agent, const TrackedTask& task);
  // Mesos could not write the cgroup even for a start task.
  void start_task_failed(TrackedAgent& agent);

  // Clears a suspect whose time is up, and keeps the pod's annotation up to date.
  void review(const TrackedPod& tracked);

 private:
  // It remains after the pod is cleared, since the annotation must then be removed.
  struct Entry {
    std::optional<FailedLaunch> launch;
    TimePoint annotate_at;  // When to write the annotation, if the pod does not show it.
    std::optional<mesos::call::Acknowledge> held_acknowledgement;
  };
  // A barred pod that has been deleted, and whose controller will create another like it.
  struct DeletedPod {
    PodPointer pod;
    mesos::AgentId agent;
    TimePoint until;
  };

  void pod_updated(TrackedPod& tracked, const Pod* before) override;
  void pod_deleted(TrackedPod& tracked) override;

  void set(const kube::Uid& pod, std::optional<FailedLaunch> launch);
  void bar_suspects_of_its_size(const Pod& pod, const mesos::AgentId& agent);
  void write_annotation(const Pod& pod, Entry& entry);
  std::vector<kube::Uid> launched_on(const std::set<kube::Uid>& pods,
                                     const mesos::AgentId& agent) const;
  bool is_kept_for_suspect(const TrackedAgent& agent) const;
  TimePoint end_of_suspicion(const Pod& pod) const;

  Context& context_;
  RescanTimer& rescan_;
  PodTable& pods_;
  const TaskTable& tasks_;
  AgentTable& agents_;
  SchedulingQueue& queue_;
  OfferPool& offers_;

  std::map<kube::Uid, Entry> entries_;
  std::set<kube::Uid> suspects_;  // set() keeps these two in step with `entries_`.
  std::set<kube::Uid> barred_;
  std::vector<DeletedPod> deleted_pods_;
};

}  // namespace minion::scheduler
