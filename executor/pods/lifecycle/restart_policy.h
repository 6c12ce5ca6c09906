// Decides when a container restarts, and how a pod ends. A pod's next steps and its status both
// rest on these, so that they agree.
#pragma once

#include "executor/pods/lifecycle/history.h"

namespace minion::executor {

struct Restart {
  Duration delay;  // From the end of the last run.
  WallTime at;
  int crashes = 0;  // For the next attempt's identity.
};

// When a container that has ended runs again, if it ever does. The first restart is immediate; the
// waits then double from 10 s to 5 min, and start over after a run of 10 min.
std::optional<Restart> decide_restart(const PodFacts& facts, const ContainerHistory& history);

// How the pod ends, once that is settled. Its containers may still be running.
struct Outcome {
  kube::Phase phase = kube::Phase::kFailed;
  std::string reason;
  std::string message;
};
std::optional<Outcome> decide_outcome(const PodFacts& facts, const PodHistory& history);

// Whether an init container has succeeded, or a sidecar has started, in whichever sandbox.
bool has_initialised(const ContainerHistory& init);

// The init containers and sidecars that the main containers still wait for, in order.
std::vector<const ContainerHistory*> pending_initialisation(const PodHistory& history);

// Why the container of that name may not start, or nothing. A refused container waits, since
// failing the pod would only make its controller create another. What already runs is left running.
std::string refusal_for(const PodFacts& facts, std::string_view container);

WallTime start_time(const PodFacts& facts);

// When the pod's activeDeadlineSeconds run out.
std::optional<WallTime> active_deadline(const PodFacts& facts);

}  // namespace minion::executor
