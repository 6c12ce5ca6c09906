// Copies the next part of a container's log from Docker's files to the pod's, in CRI's format. It
// blocks, and keeps nothing in memory or open from one turn to the next.
//
// The position file says how far Docker's log has been read, and how large the pod's file was then.
// It is written after the entries. Whoever is killed in between, or fills the disk, leaves the
// pod's file larger than the position says. The next turn makes the same bytes again, finds that
// they are there, and appends only the rest. So no file is ever cut back under a shipper, and no
// entry is written twice.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/instance/instance.h"
#include "executor/runtime/options.h"
#include "executor/runtime/types.h"

namespace minion::executor::docker {

struct CopyOrder {
  PodLogOptions options;
  std::string container_dir;  // Docker's.
  Instance owner;
  ContainerId id;
  ContainerIdentity identity;
  bool has_exited = false;
  bool needs_disk = false;  // Files in memory would be charged to a cgroup that Mesos may limit.
  // The pod's containers in Docker. As a log begins, those that dead minions' containers of the
  // same name left are removed, but for the attempt before. A dead minion's container has no list.
  std::optional<std::vector<ContainerId>> siblings;

  std::string pod_dir() const { return owner.disk_dir() + "/" + identity.pod_uid.str(); }
};

struct CopyProgress {
  enum class State {
    kCaughtUp,
    kBehind,
    kHeldBack,  // The file is full, and a log is rotated once a second at most.
  };

  State state = State::kCaughtUp;
  bool wrote = false;
  bool lost_entries = false;
};

// Copies about 1 MiB at most, so that other containers get their turn.
Result<CopyProgress> copy_some(const CopyOrder& order, WallTime now);

}  // namespace minion::executor::docker
