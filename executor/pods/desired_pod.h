// What this node owes each pod, from all that is known about it. No I/O.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/kube/pod.h"
#include "executor/mesos/task_record.h"
#include "executor/runtime/container.h"

namespace minion::executor {

using PodPointer = std::shared_ptr<const kube::Pod>;

struct DesiredPod {
  struct Stop {
    Duration grace;
    std::string cause;
    std::optional<WallTime> shutdown_at;  // Set when the node is going: nothing may run after it.

    bool operator==(const Stop&) const = default;
  };

  PodPointer pod;
  bool is_static = false;
  PodPointer api_copy;  // The object that gets its status: the pod itself, or its mirror.
  mesos::TaskId task;
  std::vector<kube::ContainerPort> ports;  // Each has a host port.
  std::optional<contract::CpuAndMemory> default_limits;
  std::optional<Bytes> task_memory;
  std::optional<Millicpu> task_cpu_limit;

  bool held = false;         // A pod that it replaces has yet to go.
  std::optional<Stop> stop;  // Its containers and files are removed afterwards.
  bool delete_from_api = false;
  bool disowned = false;
  bool port_taken = false;  // It gives up its task, to get one with other host ports.
  bool agent_unreachable = false;
  bool checkpointed = false;  // The pod comes from a checkpoint, so its status can go nowhere yet.

  bool operator==(const DesiredPod&) const = default;
};

// What each source has under one pod's UID.
struct PodSources {
  kube::Uid uid;
  PodPointer in_manifests;
  PodPointer in_api;                     // For a static pod, its mirror.
  PodPointer checkpointed;               // As an earlier executor last saw it there.
  std::vector<const TaskRecord*> tasks;  // Those that have not ended.
  std::vector<Container> containers;
  bool has_files = false;
  std::optional<DesiredPod> last;
  bool finished = false;  // As far as this node knows, which may be ahead of the watch.
  bool expired = false;   // It has finished, and so many others have since that its containers go.
  bool name_is_taken = false;  // By another static pod that still has containers.
  mesos::TaskId without_port;  // The task under which it cannot start, for a taken host port.
};

// Adds each task that its pod may run under.
void note_tasks(const std::map<mesos::TaskId, TaskRecord>& tasks,
                std::map<kube::Uid, PodSources>& all);

struct NodeState {
  // Until a source is known, a pod's absence from it proves nothing.
  bool manifests_known = false;
  bool api_known = false;
  bool under_mesos = false;
  contract::CpuAndMemory static_default_limits;
  std::optional<WallTime> shutdown_at;
  bool agent_unreachable = false;  // For the master.
};

// A node holds each finished pod until somebody deletes it, which may be never. These two bound
// what that costs.
constexpr std::size_t kFinishedPodsKept = 100;
void mark_expired(std::map<kube::Uid, PodSources>& all);
kube::Pod summary_of(const kube::Pod& finished);

// Gives nothing when there is nothing to do about the pod, or nothing that is sure yet.
std::optional<DesiredPod> desired_pod(const PodSources& sources, const NodeState& node_state);

}  // namespace minion::executor
