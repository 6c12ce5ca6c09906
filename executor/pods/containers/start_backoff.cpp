#include "executor/pods/containers/start_backoff.h"

#include <algorithm>

namespace minion::executor {
namespace {

// For how long a failed pull is shown as such, before it is shown as backing off.
constexpr Duration kFailedPullShown = 5s;

}  // namespace

void StartBackoff::add(const ContainerIdentity& container, StartError error, WallTime now) {
  Duration wait = error.first_wait;
  const auto last = entries_.find(container.name);
  if (last != entries_.end() && last->second.error.reason == error.reason) {
    wait = std::min(last->second.wait * 2, error.longest_wait);
  }
  entries_[container.name] = {std::move(error), container.image, now, wait};
}

bool StartBackoff::retry_those_that_lack_inputs() {
  bool any = false;
  for (auto& [name, entry] : entries_) {
    if (!entry.error.may_lack_input) continue;
    entry.at = WallTime();
    any = true;
  }
  return any;
}

void StartBackoff::forget_outdated(const kube::PodSpec& pod) {
  std::erase_if(entries_, [&](const auto& entry) {
    const kube::Container* spec = pod.find_container(entry.first);
    return spec != nullptr && spec->image != entry.second.image;
  });
}

std::map<std::string, FailedStart, std::less<>> StartBackoff::failed_starts(WallTime now) const {
  std::map<std::string, FailedStart, std::less<>> found;
  for (const auto& [name, entry] : entries_) {
    // A clock that was set back must not prolong the wait.
    FailedStart failed_start{entry.error.reason, entry.error.message,
                             entry.at > now ? now : entry.at + entry.wait};
    if (failed_start.reason == kImagePullFailed && now >= entry.at + kFailedPullShown) {
      failed_start.reason = kImagePullBackOff;
      failed_start.message = fmt::format("Back-off pulling image \"{}\": {}: {}", entry.image,
                                         kImagePullFailed, entry.error.message);
    }
    found.emplace(name, std::move(failed_start));
  }
  return found;
}

std::optional<WallTime> StartBackoff::next_change(WallTime now) const {
  std::optional<WallTime> next;
  for (const auto& [name, entry] : entries_) {
    const WallTime change = entry.at + kFailedPullShown;
    if (entry.error.reason == kImagePullFailed && change > now) {
      next = std::min(next.value_or(change), change);
    }
  }
  return next;
}

std::string StartBackoff::summary() const {
  return entries_.empty() ? "" : entries_.begin()->second.error.message;
}

}  // namespace minion::executor
