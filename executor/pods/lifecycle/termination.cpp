#include "executor/pods/lifecycle/termination.h"

#include <algorithm>

namespace minion::executor {

StopRequest stop_request_for(const DesiredPod& desired, const std::optional<StopRequest>& earlier,
                             WallTime now) {
  const DesiredPod::Stop& stop = *desired.stop;
  const WallTime never = WallTime::max();
  StopRequest stop_request{std::min(
      {now + stop.grace, stop.shutdown_at.value_or(never), earlier ? earlier->deadline : never})};
  if (stop.shutdown_at && !desired.delete_from_api) {
    stop_request.reason = kNodeShutDown;
    stop_request.message = stop.cause;
  } else if (earlier && earlier->is_disruption) {
    stop_request.is_disruption = true;
    stop_request.message = earlier->message;
  } else if (desired.delete_from_api && !desired.pod->meta.deletion_time) {
    // Mesos has killed the task of a pod that nobody had deleted, as when it drains the agent.
    stop_request.is_disruption = true;
    stop_request.message = stop.cause;
  }
  return stop_request;
}

bool Termination::has_ended() const {
  return kube::is_terminal(status.phase) &&
         std::all_of(containers.begin(), containers.end(), [](const Container& each) {
           return each.state == Container::State::kExited && !each.identity.is_sandbox();
         });
}

PendingWrites::Wanted Termination::wanted_in_api() const {
  PendingWrites::Wanted wanted{.object = desired.api_copy, .status = status};
  if (desired.delete_from_api) {
    wanted.begin_deletion = desired.stop->grace;
    wanted.finish_deletion =
        has_ended() && containers.empty() && files_removed == Removal::kEverything && !has_mounts;
  }
  return wanted;
}

// Until the final status is stored, only the containers and files tell how the pod ended. An
// evicted pod's disk cannot wait for the API server.
bool Termination::may_be_cleared(bool recorded) const {
  return has_ended() &&
         (recorded || status.reason == kEvicted || (desired.stop && desired.stop->shutdown_at));
}

// A pod whose end the API server has not stored gets another task, and must then find its volumes.
Removal Termination::files_to_remove(bool recorded) const {
  if (desired.stop && (desired.is_static || desired.delete_from_api)) return Removal::kEverything;
  if (desired.is_static || (desired.api_copy && recorded)) return Removal::kVolumes;
  return std::max(desired.orphan_removal,
                  status.reason == kEvicted ? Removal::kVolumes : Removal::kNothing);
}

PodProgress Termination::progress(bool recorded) const {
  const auto& stop = desired.stop;
  return {.phase = status.phase,
          .message = stop ? stop->cause : status.message,
          .stopped = stop.has_value(),
          .disowned = desired.disowned,
          .port_taken = desired.port_taken,
          .refused = status.reason == kube::kUnsupported && recorded && containers.empty() && !stop,
          .settled = has_ended() && recorded && files_removed >= files_to_remove(recorded) &&
                     (containers.empty() || !stop) && !(has_mounts && desired.delete_from_api)};
}

}  // namespace minion::executor
