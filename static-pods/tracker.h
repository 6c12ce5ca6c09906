// Decides which version of each file counts, as a source changes. It has no I/O and no clock.
//
//   a file is                            what counts
//   the same for the settle time         that content, if it is good; else the last good one
//   a shorter start of its old self      the same, but after ten settle times
//   gone for two settle times            nothing
//   unreadable, or open for writing      the last good content
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "static-pods/snapshot.h"

namespace minion::static_pods {

class Tracker {
 public:
  Tracker(Files last_good, Duration settle_time);

  enum class Patience { kWait, kTakeNow };
  // Says whether the good files have changed.
  bool observe(Snapshot snapshot, TimePoint now, Patience patience = Patience::kWait);

  // When the first and the last of the changes seen so far will count, if they are left alone.
  std::optional<TimePoint> next_due() const;
  std::optional<TimePoint> last_due() const;

  const Files& good_files() const { return reading_.files; }
  const std::vector<Manifest>& manifests() const { return reading_.manifests; }
  std::vector<Problem> problems() const;

 private:
  // A file that differs from its last good content.
  struct Change {
    std::string hash;  // Empty if the file is gone.
    TimePoint due;
    bool settled = false;
  };
  using Changes = std::map<std::string, Change, std::less<>>;

  Changes find_changes(const Snapshot& snapshot, TimePoint now, Patience patience) const;
  bool apply(Files wanted, const FileNames& held);

  Duration settle_time_;
  Reading reading_;
  Changes changes_;
  std::string applied_;  // Tells whether apply() would be given anything new.
  std::vector<Problem> snapshot_problems_;
};

}  // namespace minion::static_pods
