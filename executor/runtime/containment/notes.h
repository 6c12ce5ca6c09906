// What we know about a container and the runtime does not. Each container's note is a file, for the
// next executor.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "executor/runtime/types.h"

namespace minion::executor {

struct Note {
  std::string cgroup;  // A cgroup that we made for it, and so must remove.
  bool saw_oom = false;
  std::string error;                      // Why we killed it.
  std::optional<ContainerLimits> limits;  // Set once they are no longer those in its labels.
  std::int64_t cgroup_id = 0;             // The next attempt's cgroup may have the same path.
  std::string pod_cgroup;                 // It is removed with the last note that names it.

  bool operator==(const Note&) const = default;
};

class Notes {
 public:
  // Reads the notes that an earlier executor left in the directory.
  explicit Notes(std::string directory);

  Note get(const ContainerId& id) const;
  std::vector<ContainerId> ids() const;
  std::ptrdiff_t count_in_pod(const std::string& pod_cgroup) const;

  // If the file cannot be written, the note lasts as long as this process.
  void put(const ContainerId& id, const Note& note);
  void erase(const ContainerId& id);

 private:
  std::string directory_;
  std::map<ContainerId, Note> notes_;
};

}  // namespace minion::executor
