// All that a pod's life cycle depends on. Everything in this folder is a pure function of it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/kube/pod.h"
#include "executor/resources/room.h"
#include "executor/runtime/types.h"

namespace minion::executor {

// Why a container could not be made, and when to try again.
struct FailedStart {
  std::string reason;  // "ErrImagePull"; empty to go on showing the container as being created.
  std::string message;
  WallTime retry_at;
};

// A demand from outside that the pod end.
struct StopRequest {
  WallTime deadline;   // Whatever still runs then is killed.
  std::string reason;  // With one, the pod fails whatever its containers' exit codes.
  std::string message;
  bool is_disruption = false;  // The node or Mesos ends it, through no fault of the pod's.
};

// The reasons in a status that the executor itself acts on.
constexpr std::string_view kNodeShutDown = "Terminated";
constexpr std::string_view kEvicted = "Evicted";
constexpr std::string_view kDeadlineExceeded = "DeadlineExceeded";
constexpr std::string_view kCrashLoopBackOff = "CrashLoopBackOff";
constexpr std::string_view kImagePullFailed = "ErrImagePull";
constexpr std::string_view kImagePullBackOff = "ImagePullBackOff";

// What a container's hooks and probes have found.
struct ProbeResults {
  static constexpr std::string_view kPostStart = "postStart";
  static constexpr std::string_view kStartup = "startup";
  static constexpr std::string_view kLiveness = "liveness";
  static constexpr std::string_view kSandbox = "sandbox";  // Its sandbox has ended.
  static constexpr std::string_view kResize = "resize";    // Its resizePolicy asks for a restart.

  bool post_started = false;
  bool started_up = false;
  bool ready = false;
  bool pre_stopped = false;
  std::string failed;  // One of the five above. If it is set, the container is stopped.

  bool operator==(const ProbeResults&) const = default;
};

struct ResizeState {
  std::optional<ResizePending> pending;
  bool awaits_room = false;  // The pod was resized before it started, and has no allocation yet.
  std::string error;         // Why the runtime has not applied what is allocated.
};

struct PodFacts {
  const kube::Pod& pod;  // With its allocated resources.
  // The latest status, ours or the API server's. It stands in for containers that the runtime has
  // lost, and once its phase is terminal nothing starts again.
  const kube::PodStatus& known;
  std::vector<Container> containers;
  std::map<std::string, FailedStart, std::less<>> failed_starts;  // By container name.
  std::optional<StopRequest> stop_request;
  std::string refusal;  // Why this node cannot honour the pod's spec, ephemeral containers apart.
  std::string host_ip;
  WallTime now;
  std::string_view runtime_name;
  bool is_static = false;
  bool agent_unreachable = false;
  std::map<ContainerId, ProbeResults> probe_results;
  std::map<ContainerId, std::string> termination_messages;
  contract::Defaults defaults = contract::kNoDefaults;
  ResizeState resize;
  StringMap ephemeral_refusals;          // By container name.
  bool has_recursive_read_only = false;  // The host can make such mounts.
};

}  // namespace minion::executor
