#include "common/base/log.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/strings.h"

namespace minion::log {
namespace {

constexpr std::array<std::string_view, 4> kTextLevels = {"DEBUG", "INFO", "WARN", "ERROR"};
constexpr std::array<std::string_view, 4> kJsonLevels = {"debug", "info", "warning", "error"};

Level threshold = Level::kInfo;
std::string json_component;
std::function<void(Level, std::string_view)> own_sink;

std::optional<Level> level_named(const std::array<std::string_view, 4>& names,
                                 std::string_view name) {
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Level>(found - names.begin());
}

}  // namespace

void set_level(Level lowest_shown) {
  threshold = lowest_shown;
}

void set_sink(std::function<void(Level level, std::string_view message)> sink) {
  own_sink = std::move(sink);
}

void set_json_component(std::string component) {
  json_component = std::move(component);
}

Line parse_line(std::string_view line) {
  if (const auto json = Json::parse(line); json && (*json)["message"]) {
    return {level_named(kJsonLevels, (*json)["level"].text()), (*json)["message"].string()};
  }
  const auto space = line.find(' ');
  if (space == std::string_view::npos || !parse_time(line.substr(0, space))) {
    return {std::nullopt, std::string(line)};
  }
  const std::string_view rest = line.substr(space + 1);
  const std::string_view level = rest.substr(0, rest.find(' '));
  return {level_named(kTextLevels, level), std::string(trim(rest.substr(level.size())))};
}

std::string format_line(Level level, WallTime when, std::string_view message) {
  constexpr std::size_t kLongestMessage = 4000;
  const std::string time = format_time(when, 3);
  const std::string text = printable(message, kLongestMessage);
  const auto index = static_cast<std::size_t>(level);
  if (json_component.empty()) return fmt::format("{} {:5} {}\n", time, kTextLevels.at(index), text);
  const Json json = Json::object({{"time", time},
                                  {"level", kJsonLevels.at(index)},
                                  {"component", json_component},
                                  {"message", text}});
  return json.dump() + "\n";
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < threshold) return;
  if (own_sink) return own_sink(level, fmt::vformat(format, args));
  // There is nowhere left to report a failure to log.
  (void)write_all(STDERR_FILENO, format_line(level, WallClock::now(), fmt::vformat(format, args)));
}

void ThrottledWarning::report(std::string_view problem) {
  problem_ = problem;
  const Duration quiet = problem_ == logged_ ? 5min : 30s;
  if (Clock::now() < logged_at_ + quiet) return;
  warning("{}", problem_);
  logged_ = problem_;
  logged_at_ = Clock::now();
}

void ThrottledWarning::clear() {
  if (!logged_.empty()) info("{} works again", subject_);
  problem_.clear();
  logged_.clear();
}

}  // namespace minion::log
