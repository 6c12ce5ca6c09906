#include "executor/eviction/observation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/units.h"

namespace minion::executor::eviction {
namespace {

using Seconds = std::chrono::duration<double>;

// While nothing falls, a small margin must not cost an idle node its quiet.
constexpr Duration kShortestWhileSteady = 100ms;
constexpr Duration kShortestWhileFalling = 10ms;

// The most that pods are expected to take in a second, by Resource.
constexpr std::array<double, 4> kFullSpeed = {4e9, 4e9, 3e5, 2e4};

Duration time_to_take(std::int64_t amount, double rate) {
  constexpr Seconds kForEver = 24h * 365;
  const double seconds = rate > 0 ? static_cast<double>(amount) / rate : kForEver.count();
  return std::chrono::round<Duration>(Seconds(std::clamp(seconds, 0.0, kForEver.count())));
}

}  // namespace

std::string_view to_string(Resource resource) {
  constexpr std::array<std::string_view, 4> kNames = {"memory", "ephemeral-storage", "inodes",
                                                      "pids"};
  return kNames.at(static_cast<std::size_t>(resource));
}

std::string format_amount(Resource resource, std::int64_t amount) {
  const bool in_bytes = resource == Resource::kMemory || resource == Resource::kStorage;
  return in_bytes ? Bytes(amount).str() : std::to_string(amount);
}

Duration Observation::time_until(std::int64_t level) const {
  return time_to_take(available - level, fall);
}

Duration time_to_next_look(const Observation& seen, Duration longest) {
  if (seen.met()) longest = std::min(longest, kLongestBetweenLooks);
  if (seen.threshold == 0) return longest;
  const Duration steady = time_to_take(seen.available - seen.threshold / 2,
                                       kFullSpeed.at(static_cast<std::size_t>(seen.resource)));
  // What is exhausted can fall no further.
  const Duration falling =
      seen.available <= 0 ? longest : seen.time_until(seen.met() ? 0 : seen.threshold) / 4;
  return std::min(
      {std::max(steady, kShortestWhileSteady), std::max(falling, kShortestWhileFalling), longest});
}

double Trend::update(std::int64_t available, TimePoint now) {
  if (seen_at_ != TimePoint::min()) {
    if (now - seen_at_ < kShortestWhileFalling / 2) return fall_;
    const double seconds = Seconds(now - seen_at_).count();
    fall_ = std::max(static_cast<double>(available_ - available) / seconds,
                     fall_ * std::exp(-2 * seconds));
  }
  seen_at_ = now;
  available_ = available;
  return fall_;
}

}  // namespace minion::executor::eviction
