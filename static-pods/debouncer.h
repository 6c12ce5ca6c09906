// Decides which version of each file is in force, as a source changes. It has no I/O and no clock.
//
//   When a file is                       the version in force is
//   unchanged for the settle time        its content, if that is valid; else the last good content
//   a prefix of its last good content    the same, but only after ten settle times
//   gone for two settle times            none
//   unreadable, or open for writing      the last good content
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "static-pods/snapshot.h"

namespace minion::static_pods {

class Debouncer {
 public:
  Debouncer(Files last_good, Duration settle_time);

  enum class Timing { kWhenSettled, kAtOnce };
  // Says whether the good files have changed.
  bool observe(Snapshot snapshot, TimePoint now, Timing timing = Timing::kWhenSettled);

  // When the first and the last of the changes seen so far will count, if they are left alone.
  std::optional<TimePoint> next_due() const;
  std::optional<TimePoint> last_due() const;

  const Files& good_files() const { return current_.files; }
  const std::vector<Manifest>& manifests() const { return current_.manifests; }
  std::vector<Problem> problems() const;

 private:
  // A file that differs from its last good content.
  struct Change {
    std::string hash;  // Empty if the file is gone.
    TimePoint due;
    bool settled = false;
  };
  using Changes = std::map<std::string, Change, std::less<>>;

  Changes find_changes(const Snapshot& snapshot, TimePoint now, Timing timing) const;
  bool apply(Files wanted, const FileNames& held);

  Duration settle_time_;
  ManifestSet current_;
  Changes changes_;
  // A summary of the last inputs to apply(), so that it does not run again on the same.
  std::string applied_;
  std::vector<Problem> snapshot_problems_;
};

}  // namespace minion::static_pods
