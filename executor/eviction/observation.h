// How much of a resource is left, how fast it is going, and so when to look again. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.h"

namespace minion::executor::eviction {

enum class Resource { kMemory, kStorage, kInodes, kPids };

std::string_view to_string(Resource resource);  // As a kubelet's messages name it.
std::string format_amount(Resource resource, std::int64_t amount);

// One resource of the machine, of a cgroup or of a file system. Amounts are bytes, inodes or pids.
struct Observation {
  Resource resource = Resource::kMemory;
  std::string source;  // For the log: "the machine".
  std::int64_t available = 0;
  std::int64_t threshold = 0;
  double fall = 0;  // By how much `available` has lately fallen in a second.

  bool met() const { return threshold > 0 && available < threshold; }
  // How long it takes, at that rate, until only `level` is available.
  Duration time_until(std::int64_t level) const;
};

// Soon enough that, even if a pod begins to take the resource at full speed, the threshold is not
// found far behind.
constexpr Duration kLongestBetweenLooks = 1s;
Duration time_to_next_look(const Observation& seen, Duration longest = kLongestBetweenLooks);

// Follows how fast an amount falls. The rate rises at once and fades within seconds, since a writer
// that the kernel holds up for a moment has not stopped.
class Trend {
 public:
  double update(std::int64_t available, TimePoint now);

 private:
  TimePoint seen_at_ = TimePoint::min();
  std::int64_t available_ = 0;
  double fall_ = 0;
};

}  // namespace minion::executor::eviction
