#include "executor/pods/closing.h"

#include <algorithm>

namespace minion::executor {

Halt halt_for(const Assignment& assignment, const std::optional<Halt>& earlier, WallTime now) {
  const Assignment::Stop& stop = *assignment.stop;
  const WallTime never = WallTime::max();
  Halt halt{std::min(
      {now + stop.grace, stop.shutdown_at.value_or(never), earlier ? earlier->deadline : never})};
  if (stop.shutdown_at && !assignment.delete_from_api) {
    halt.reason = kNodeShutDown;
    halt.message = stop.cause;
  }
  return halt;
}

bool Closing::has_ended() const {
  return kube::is_terminal(status.phase) &&
         std::all_of(containers.begin(), containers.end(), [](const Container& each) {
           return each.state == Container::State::kExited && !each.identity.is_infra();
         });
}

PodWrites::Wanted Closing::wanted_in_api() const {
  PodWrites::Wanted wanted{.object = assignment.api_copy, .status = status};
  if (assignment.delete_from_api) {
    wanted.begin_deletion = assignment.stop->grace;
    wanted.finish_deletion = has_ended() && containers.empty() && files_removed;
  }
  return wanted;
}

// How it ended is in its containers and files alone until the final status is stored.
bool Closing::may_be_cleared(bool recorded) const {
  return has_ended() && (recorded || (assignment.stop && assignment.stop->shutdown_at));
}

PodProgress Closing::progress(bool recorded) const {
  const auto& stop = assignment.stop;
  return {.phase = status.phase,
          .message = stop ? stop->cause : status.message,
          .stopped = stop.has_value(),
          .disowned = assignment.disowned,
          .port_taken = assignment.port_taken,
          .settled = has_ended() && recorded && files_removed && (containers.empty() || !stop)};
}

}  // namespace minion::executor
