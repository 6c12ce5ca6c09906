// The containers of one pod that could not be started, and when to try each again. No I/O.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "executor/pods/containers/start_error.h"
#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {

class StartBackoff {
 public:
  void add(const ContainerIdentity& container, StartError error, WallTime now);
  void clear(const std::string& container) { entries_.erase(container); }

  // Ends the waits of the containers that may lack an input, and returns whether there are any.
  // Their errors are still shown, and after another failure they wait longer than before.
  bool retry_those_that_lack_inputs();

  // Forgets the errors of containers whose image has changed, so that they are tried at once.
  void forget_outdated(const kube::PodSpec& pod);

  // By container name.
  std::map<std::string, FailedStart, std::less<>> failed_starts(WallTime now) const;

  // When failed_starts() next changes by itself.
  std::optional<WallTime> next_change(WallTime now) const;

  // The message of one of the errors, or an empty string.
  std::string summary() const;

 private:
  struct Entry {
    StartError error;
    std::string image;
    WallTime at;
    Duration wait;
  };
  std::map<std::string, Entry> entries_;
};

}  // namespace minion::executor
