#include "executor/pods/containers/start_backoff.h"

#include <algorithm>
#include <set>

namespace minion::executor {
namespace {

// For how long a failed pull is shown as such, before it is shown as backing off.
constexpr Duration kFailedPullShown = 5s;

}  // namespace

bool is_chosen_port_taken(const StartError& setback, const kube::PodSpec& pod,
                          const std::vector<kube::ContainerPort>& ports) {
  std::set<int> chosen;
  for (const kube::ContainerPort& port : ports) chosen.insert(port.host_port);
  for (const kube::Container& container : pod.containers) {
    for (const kube::ContainerPort& port : container.ports) chosen.erase(port.host_port);
  }
  const auto says = [&](const std::string& words) {
    return setback.message.find(words) != std::string::npos;
  };
  return (says("port is already allocated") || says("address already in use")) &&
         std::any_of(chosen.begin(), chosen.end(), [&](int port) {
           return says(fmt::format(":{} ", port)) || says(fmt::format(":{}:", port)) ||
                  says(fmt::format(":{}/", port));
         });
}

void StartBackoff::add(const ContainerIdentity& container, StartError setback, WallTime now) {
  Duration wait = setback.first_wait;
  const auto last = entries_.find(container.name);
  if (last != entries_.end() && last->second.setback.reason == setback.reason) {
    wait = std::min(last->second.wait * 2, setback.longest_wait);
  }
  entries_[container.name] = {std::move(setback), container.image, now, wait};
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
    FailedStart failed_start{entry.setback.reason, entry.setback.message,
                             entry.at > now ? now : entry.at + entry.wait};
    if (failed_start.reason == kImagePullFailed && now >= entry.at + kFailedPullShown) {
      failed_start.reason = "ImagePullBackOff";
      failed_start.message = fmt::format("Back-off pulling image \"{}\": {}: {}", entry.image,
                                         kImagePullFailed, entry.setback.message);
    }
    found.emplace(name, std::move(failed_start));
  }
  return found;
}

std::optional<WallTime> StartBackoff::next_change(WallTime now) const {
  std::optional<WallTime> next;
  for (const auto& [name, entry] : entries_) {
    const WallTime change = entry.at + kFailedPullShown;
    if (entry.setback.reason == kImagePullFailed && change > now) {
      next = std::min(next.value_or(change), change);
    }
  }
  return next;
}

std::string StartBackoff::summary() const {
  return entries_.empty() ? "" : entries_.begin()->second.setback.message;
}

}  // namespace minion::executor
