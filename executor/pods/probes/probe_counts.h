// How a pod's probes have ended and how long they took, for /metrics/probes. No I/O.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "common/base/time.h"

namespace minion::executor {

struct ProbeCount {
  // A kubelet's, so that the histograms of both kinds of node add up.
  static constexpr std::array<Duration, 11> kBounds = {5ms,   10ms, 25ms,   50ms, 100ms, 250ms,
                                                       500ms, 1s,   2500ms, 5s,   10s};

  std::int64_t successful = 0;
  std::int64_t failed = 0;
  std::int64_t unknown = 0;
  std::array<std::int64_t, kBounds.size() + 1> durations{};  // Each is in one bucket only.
  Duration total_duration{};

  void add_duration(Duration duration) {
    ++durations.at(
        static_cast<std::size_t>(std::ranges::lower_bound(kBounds, duration) - kBounds.begin()));
    total_duration += duration;
  }
};

struct ProbeName {
  std::string container;
  std::string_view type;  // "Liveness", "Readiness" or "Startup".

  auto operator<=>(const ProbeName&) const = default;
};

using ProbeCounts = std::map<ProbeName, ProbeCount>;

}  // namespace minion::executor
