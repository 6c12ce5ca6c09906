#include "executor/pods/setbacks.h"

#include <algorithm>

namespace minion::executor {
namespace {

// For how long a failed pull is shown as such, before it is shown as backing off.
constexpr Duration kFailedPullShown = 5s;

}  // namespace

void Setbacks::add(const ContainerIdentity& container, Setback setback, WallTime now) {
  Duration wait = setback.first_wait;
  const auto last = entries_.find(container.name);
  if (last != entries_.end() && last->second.setback.reason == setback.reason) {
    wait = std::min(last->second.wait * 2, setback.longest_wait);
  }
  entries_[container.name] = {std::move(setback), container.image, now, wait};
}

void Setbacks::forget_outdated(const kube::PodSpec& pod) {
  std::erase_if(entries_, [&](const auto& entry) {
    const kube::Container* spec = pod.find_container(entry.first);
    return spec != nullptr && spec->image != entry.second.image;
  });
}

std::map<std::string, Obstacle, std::less<>> Setbacks::obstacles(WallTime now) const {
  std::map<std::string, Obstacle, std::less<>> found;
  for (const auto& [name, entry] : entries_) {
    // A clock that was set back must not prolong the wait.
    Obstacle obstacle{entry.setback.reason, entry.setback.message,
                      entry.at > now ? now : entry.at + entry.wait};
    if (obstacle.reason == kImagePullFailed && now >= entry.at + kFailedPullShown) {
      obstacle.reason = "ImagePullBackOff";
      obstacle.message = fmt::format("Back-off pulling image \"{}\": {}: {}", entry.image,
                                     kImagePullFailed, entry.setback.message);
    }
    found.emplace(name, std::move(obstacle));
  }
  return found;
}

std::optional<WallTime> Setbacks::next_change(WallTime now) const {
  std::optional<WallTime> next;
  for (const auto& [name, entry] : entries_) {
    const WallTime change = entry.at + kFailedPullShown;
    if (entry.setback.reason == kImagePullFailed && change > now) {
      next = std::min(next.value_or(change), change);
    }
  }
  return next;
}

std::string Setbacks::summary() const {
  return entries_.empty() ? "" : entries_.begin()->second.setback.message;
}

}  // namespace minion::executor
