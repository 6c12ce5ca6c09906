#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace minion {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// For deadlines and intervals. It never jumps.
using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;

// For times that other programs or people read.
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

// Go's spelling, which flags use: "20m0s", "1.5h", "250ms", "0".
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// RFC 3339 in UTC, with that many digits after the second: "2026-01-02T03:04:05.678Z".
std::string format_time(WallTime time, int fraction_digits = 0);

// Seconds since 1970, held within what a WallTime can hold. "Never" is often the year 9999.
WallTime from_unix_time(std::int64_t seconds);

// Gives nothing for bad text, and for times out of range such as Go's zero time in the year 1.
std::optional<WallTime> parse_time(std::string_view text);

}  // namespace minion
