#include "executor/runtime/docker/api/pull_progress.h"

#include <algorithm>

namespace minion::executor::docker::api {
namespace {

constexpr Duration kLongestPullSilence = 2min;
// Other clients' pulls cannot be seen, so a queue that seems to stand still may be moving. There
// has to be a limit, since a layer that gets its turn and then hears nothing still shows as
// waiting.
constexpr Duration kLongestStillQueue = 15min;

}  // namespace

void PullProgress::add(JsonView message, TimePoint now) {
  last_heard_ = now;
  const std::string layer = message["id"].string();
  const std::string_view status = message["status"].text();
  active_.erase(layer);
  waiting_.erase(layer);
  if (status == "Waiting") {
    waiting_.insert(layer);
  } else if (status == "Pulling fs layer" || status == "Downloading" || status == "Extracting" ||
             status == "Verifying Checksum" || status.starts_with("Retrying")) {
    active_.insert(layer);
  }
}

TimePoint PullProgress::deadline(TimePoint queue_moved) const {
  return is_queued() ? std::max(last_heard_, queue_moved) + kLongestStillQueue
                     : last_heard_ + kLongestPullSilence;
}

std::string PullProgress::describe_stall() const {
  return is_queued() ? fmt::format("Docker's queue of downloads has not moved for {}",
                                   format_duration(kLongestStillQueue))
                     : fmt::format("Docker has reported no progress for {}",
                                   format_duration(kLongestPullSilence));
}

}  // namespace minion::executor::docker::api
