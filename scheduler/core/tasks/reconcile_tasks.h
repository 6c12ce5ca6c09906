// Reviews each task that has changed or is due. It has the pod bound, acknowledges the task's
// update, kills a task that no pod wants, and asks the master about tasks with RECONCILE.
#pragma once

#include "scheduler/core/tasks/bind_pods.h"

namespace minion::scheduler {

class TaskReconciler {
 public:
  TaskReconciler(Context& context, AgentTable& agents, PodTable& pods, TaskTable& tasks,
                 Binder& binder)
      : context_(context), agents_(agents), pods_(pods), tasks_(tasks), binder_(binder) {}

  void run();
  TimePoint next_run() const { return std::min(reconcile_all_at_, tasks_.next_review()); }

  // Brings forward the next reconciliation of all tasks.
  void reconcile_all_at(TimePoint time) { reconcile_all_at_ = time; }

 private:
  void reconcile_all();
  void review(TrackedTask& task, mesos::call::Reconcile& reconcile);
  bool is_wanted(const TrackedTask& task) const;
  bool should_give_up(const TrackedTask& task) const;

  Context& context_;
  AgentTable& agents_;
  PodTable& pods_;
  TaskTable& tasks_;
  Binder& binder_;
  TimePoint reconcile_all_at_;
};

}  // namespace minion::scheduler
