// The containers of one pod that could not be started, and when to try each again. No I/O.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {

struct StartError {
  std::string reason;  // For the container's status, which stays as it is without one.
  std::string message;
  Duration first_wait = 1s;
  Duration longest_wait = 30s;
};

constexpr std::string_view kImagePullFailed = "ErrImagePull";

// Whether Docker could not have one of the host ports that the pod's author left open. Mesos does
// not know of programs that it did not start, nor that a dockerd which was killed in mid-start
// holds that container's ports until it is next restarted.
bool is_chosen_port_taken(const StartError& setback, const kube::PodSpec& pod,
                          const std::vector<kube::ContainerPort>& ports);

class StartBackoff {
 public:
  void add(const ContainerIdentity& container, StartError setback, WallTime now);
  void clear(const std::string& container) { entries_.erase(container); }

  // Ends the wait. The setback is still shown, and another one is waited out for longer.
  void retry_now(const std::string& container) { entries_.at(container).at = WallTime(); }

  // A container's new image deserves a try at once.
  void forget_outdated(const kube::PodSpec& pod);

  std::map<std::string, FailedStart, std::less<>> failed_starts(WallTime now) const;

  // When obstacles() next changes by itself.
  std::optional<WallTime> next_change(WallTime now) const;

  // The first one's message, or nothing.
  std::string summary() const;

 private:
  struct Entry {
    StartError setback;
    std::string image;
    WallTime at;
    Duration wait;
  };
  std::map<std::string, Entry> entries_;
};

}  // namespace minion::executor
