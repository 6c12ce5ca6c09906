#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"
#include "common/kube/pod_spec.h"

namespace minion::kube {

enum class Phase { kPending, kRunning, kSucceeded, kFailed };

std::string_view to_string(Phase phase);
inline bool is_terminal(Phase phase) {
  return phase == Phase::kSucceeded || phase == Phase::kFailed;
}

// Of the pod conditions that a node writes, only these are removed when they do not hold.
constexpr std::string_view kResizePending = "PodResizePending";
constexpr std::string_view kResizeInProgress = "PodResizeInProgress";

// The reason of a pod, and of its containers, that its node refuses to run.
constexpr std::string_view kUnsupported = "Unsupported";

struct Condition {
  std::string type;
  bool holds = false;
  std::string reason;
  std::string message;
  WallTime since;
  std::int64_t observed_generation = 0;

  bool operator==(const Condition&) const = default;
};

struct ContainerState {
  enum class Kind { kWaiting, kRunning, kTerminated };
  Kind kind = Kind::kWaiting;
  std::string reason;
  std::string message;
  int exit_code = 0;
  WallTime started;
  WallTime finished;
  std::string container_id;  // Of a terminated one.

  bool operator==(const ContainerState&) const = default;
};

struct VolumeMountStatus {
  std::string name;
  std::string mount_path;
  bool read_only = false;
  bool recursively = false;

  bool operator==(const VolumeMountStatus&) const = default;
};

struct ContainerStatus {
  std::string name;
  enum class List { kInit, kMain, kEphemeral };  // A sidecar is with the init containers.
  List list = List::kMain;
  ContainerState state;
  std::optional<ContainerState> last_state;
  bool ready = false;
  bool started = false;
  int restart_count = 0;
  std::string image;
  std::string image_id;
  std::string container_id;
  // What a running container has, whatever its spec has been changed to.
  std::optional<ResourceRequirements> resources;
  ResourceList allocated;  // The requests that the node has made room for.
  std::vector<VolumeMountStatus> mounts;
  std::optional<ContainerUser> user;

  bool operator==(const ContainerStatus&) const = default;
};

struct PodStatus {
  Phase phase = Phase::kPending;
  std::string reason;
  std::string message;
  std::string host_ip;
  std::string pod_ip;
  std::optional<WallTime> start_time;
  std::vector<Condition> conditions;
  std::vector<ContainerStatus> containers;
  std::int64_t observed_generation = 0;  // Zero for none.

  const Condition* find_condition(std::string_view type) const;
  const ContainerStatus* find_container(std::string_view name) const;
  bool ready() const;
  // Whether its node refuses it, and none of its containers has ever been made.
  bool refused_outright() const;
  bool operator==(const PodStatus&) const = default;
};

PodStatus decode_pod_status(JsonView json);

// The `status` of a strategic merge patch that leaves exactly this behind, apart from conditions
// of other types, which stay.
Json encode_status_patch(const PodStatus& status);

}  // namespace minion::kube
