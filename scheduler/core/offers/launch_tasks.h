// Shares the offers of one decision out among the pods in the queue, and launches their tasks with
// one ACCEPT for each agent and role.
#pragma once

#include "scheduler/core/activity.h"
#include "scheduler/core/agents/executors.h"
#include "scheduler/core/offers/choose_offer.h"
#include "scheduler/core/queue/pre_bind.h"

namespace minion::scheduler {

class TaskLauncher {
 public:
  TaskLauncher(Context& context, ClusterCache& cache, AgentTable& agents, PodTable& pods,
               TaskTable& tasks, SchedulingQueue& queue, const CandidateBuilder& candidates,
               ExecutorTracker& executors, PreBinder& pre_binder, Activity& activity)
      : context_(context),
        cache_(cache),
        agents_(agents),
        pods_(pods),
        tasks_(tasks),
        queue_(queue),
        candidates_(candidates),
        executors_(executors),
        pre_binder_(pre_binder),
        activity_(activity) {}

  // Also accepts the offers that already have tasks. Removes the offers that it accepts.
  void launch_what_fits(MergedOffers& offers);

 private:
  std::vector<OpenOffer> open(MergedOffers& offers);
  void serve_pods(const std::vector<QueuedPod*>& pods, std::span<OpenOffer> offers);
  void keep_room_for_pods_being_read(const OfferChooser& chooser);
  bool try_to_place(QueuedPod& queued, OfferChooser& chooser);
  void launch_pod(const QueuedPod& queued, const Placer& placer, OpenOffer& offer);
  void start_minion_if_wanted(OpenOffer& offer);
  void start_executor(OpenOffer& offer);
  void launch_minion_task(mesos::Resources resources, OpenOffer& offer);
  TrackedTask& launch(mesos::call::TaskInfo info, contract::Placement placement, OpenOffer& offer);
  void accept(std::vector<OpenOffer>& opened, MergedOffers& offers);

  Context& context_;
  ClusterCache& cache_;
  AgentTable& agents_;
  PodTable& pods_;
  TaskTable& tasks_;
  SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
  ExecutorTracker& executors_;
  PreBinder& pre_binder_;
  Activity& activity_;
};

}  // namespace minion::scheduler
