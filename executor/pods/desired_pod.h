// Decides whether a pod should run on this node or stop, from all that is known about it. No I/O.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/kube/pod.h"
#include "executor/eviction/pressure.h"
#include "executor/mesos/task_record.h"
#include "executor/resources/room.h"
#include "executor/runtime/types.h"
#include "executor/volumes/removal.h"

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
  bool uncounted = false;  // It is a local static pod, for which Mesos has set nothing aside.
  PodPointer api_copy;     // The object that gets its status: the pod itself, or its mirror.
  mesos::TaskId task;
  std::vector<kube::ContainerPort> ports;  // Each has a host port.
  contract::Defaults defaults = contract::kNoDefaults;
  std::optional<Room> room;  // For a resize. The PodManager adds it.

  bool held = false;         // It must not start before the pod that it replaces has gone.
  std::optional<Stop> stop;  // Its containers and files are removed afterwards.
  bool delete_from_api = false;
  bool disowned = false;    // The pod lives on, but no longer under this task.
  bool port_taken = false;  // It gives up its task, to get one with other host ports.
  Removal orphan_removal = Removal::kMemory;  // For a pod whose status this node does not write.
  bool agent_unreachable = false;
  bool checkpointed = false;  // The pod comes from a checkpoint, so its status can go nowhere yet.

  bool operator==(const DesiredPod&) const = default;
};

// The ports for which the pod's author has named a host port.
std::vector<kube::ContainerPort> fixed_host_ports(const kube::Pod& pod);

// What each source of knowledge has about one pod.
struct PodSources {
  kube::Uid uid;
  PodPointer in_manifests;
  bool uncounted = false;
  PodPointer in_api;                     // For a static pod, its mirror.
  PodPointer summary;                    // In place of in_api, if no more of the pod is held.
  PodPointer checkpointed;               // As an earlier executor last saw it in the API server.
  std::vector<const TaskRecord*> tasks;  // Those that have not ended.
  std::vector<Container> containers;
  bool has_files = false;          // That this minion has yet to clear.
  bool has_directory = false;      // On disk, where it may have been since before this minion.
  bool reclaimed = false;          // It has finished, and the disk needs the space of its logs.
  std::optional<DesiredPod> last;  // What was last decided.
  bool finished = false;           // As far as this node knows, which may be ahead of the watch.
  bool expired = false;            // So many pods have finished after it that its containers go.
  bool name_is_taken = false;      // By another static pod that still has containers.
  mesos::TaskId without_port;      // The task under which it cannot start, for a taken host port.
};

// Adds each task that its pod may run under.
void note_tasks(const std::map<mesos::TaskId, TaskRecord>& tasks,
                std::map<kube::Uid, PodSources>& all);

struct NodeState {
  // Until a source is known, a pod's absence from it proves nothing.
  bool manifests_known = false;
  bool api_known = false;
  bool under_mesos = false;
  contract::Defaults static_defaults;
  std::optional<contract::CpuAndMemory> agent_capacity;  // What the executor leaves of the agent.
  std::optional<WallTime> shutdown_at;
  Duration extra_time_for_drivers{};  // In a shutdown, for the pods of CSI drivers.
  bool agent_unreachable = false;     // The Mesos master has lost this agent.
  Pressure pressure;
};

// A finished pod stays in the API server until somebody deletes it, which may be never. To bound
// what that costs a node, only the latest keep their containers. The others have their logs saved,
// and are held as a summary.
constexpr std::size_t kFinishedPodsKept = 100;
void mark_expired(std::map<kube::Uid, PodSources>& all);

// Returns nothing if there is nothing to do about the pod, or if that is not certain yet.
std::optional<DesiredPod> desired_pod(const PodSources& sources, const NodeState& node_state);

}  // namespace minion::executor
