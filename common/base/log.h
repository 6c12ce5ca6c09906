// One line per message on standard error:    2026-01-02T03:04:05.678Z INFO  text
// or, with --log-format=json, an object with time, level, component and message.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/time.h"

namespace minion::log {

enum class Level { kDebug, kInfo, kWarning, kError };

void set_level(Level lowest_shown);

// Gives each message to `sink`, in place of standard error. The simulation keeps its own log.
void set_sink(std::function<void(Level level, std::string_view message)> sink);

// Switches to JSON, or with no component back to text.
void set_json_component(std::string component);

// A whole line, in the form that is in force.
std::string format_line(Level level, WallTime when, std::string_view message);

struct Line {
  std::optional<Level> level;  // Nothing if it did not come from here.
  std::string message;
};
Line parse_line(std::string_view line);

// Escapes control characters, so that outside text cannot forge a line.
void write(Level level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kDebug, format, fmt::make_format_args(args...));
}
template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, format, fmt::make_format_args(args...));
}
template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, format, fmt::make_format_args(args...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kError, format, fmt::make_format_args(args...));
}

// The warning about something that may fail again and again, such as a connection. However often
// the failure is reported, it is logged once in 30 s at most, or once in 5 minutes if its text
// stays the same. Its end is logged too.
class ThrottledWarning {
 public:
  // The subject completes "... works again".
  explicit ThrottledWarning(std::string subject) : subject_(std::move(subject)) {}

  void report(std::string_view problem);
  void clear();

  // The latest report, or nothing while all is well.
  const std::string& problem() const { return problem_; }
  bool active() const { return !problem_.empty(); }

 private:
  std::string subject_;
  std::string problem_;
  std::string logged_;  // The last warning logged, until the recovery is logged.
  TimePoint logged_at_ = TimePoint::min();
};

}  // namespace minion::log
