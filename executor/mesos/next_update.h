// What to tell Mesos about a task. No I/O.
//
//   staging -> STARTING -> RUNNING -> FINISHED, FAILED or KILLED
//
// A task whose pod it has seen ends only after that pod has settled, so that Mesos never hands out
// resources that are still in use. The minion task runs for as long as the executor does.
#pragma once

#include <optional>
#include <string>

#include "common/kube/pod_status.h"
#include "executor/mesos/task_record.h"

namespace minion::executor {

// Whether this agent can run pods.
struct Fitness {
  enum class Verdict { kFit, kNotYet, kUnfit };
  Verdict verdict = Verdict::kNotYet;
  std::string problem;  // Empty while the first checks are still under way.
};

struct PodProgress {
  kube::Phase phase = kube::Phase::kPending;
  std::string message;
  bool stopped = false;   // It was told to stop, and did not end by itself.
  bool disowned = false;  // The pod names another task.
  bool port_taken = false;
  bool refused =
      false;  // The node will not run it, nothing of it is here, and its status says why.
  bool settled = false;  // Nothing of it runs, and the API server knows how it ended.

  bool operator==(const PodProgress&) const = default;
};

struct TaskFacts {
  Fitness fitness;
  std::optional<PodProgress> pod;  // Of the pod that runs under this task.
  bool superseded = false;         // Its pod now runs under another task of this executor.
  bool shutting_down = false;
  bool ready_to_exit = false;   // The executor waits only for its tasks to end.
  bool leaves_nothing = false;  // It is ready to exit, and no pod has a directory.
  bool surplus = false;         // It is an extension task that its owner no longer needs.
  Duration launch_grace = 5min;
  WallTime now;

  // Call this if the record's pod has a worker. `task` is the one that the worker runs it under.
  void note_worker(const TaskRecord& record, const mesos::TaskId& task, PodProgress progress) {
    if (task == record.task.id) pod = std::move(progress);
    superseded = !pod && record.has_had_pod;
  }
};

struct TaskUpdate {
  mesos::TaskState state = mesos::TaskState::kUnknown;
  std::string message;
  // None if the scheduler must find out what became of the pod.
  std::optional<contract::TaskEndReason> ending;

  bool operator==(const TaskUpdate&) const = default;
};

std::optional<TaskUpdate> next_update(const TaskRecord& record, const TaskFacts& facts);

}  // namespace minion::executor
