#include "common/base/log.h"

#include <unistd.h>

#include <array>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::log {
namespace {

Level threshold = Level::kInfo;

}  // namespace

void set_level(Level lowest_shown) {
  threshold = lowest_shown;
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < threshold) return;
  constexpr std::array kNames = {"DEBUG", "INFO", "WARN", "ERROR"};
  constexpr std::size_t kLongestMessage = 4000;
  const std::string line = fmt::format("{} {:5} {}\n", format_time(WallClock::now(), 3),
                                       kNames.at(static_cast<std::size_t>(level)),
                                       printable(fmt::vformat(format, args), kLongestMessage));
  // There is nowhere left to report a failure to log.
  (void)write_all(STDERR_FILENO, line);
}

void Trouble::report(std::string_view problem) {
  problem_ = problem;
  const Duration quiet = problem_ == logged_ ? 5min : 30s;
  if (Clock::now() < logged_at_ + quiet) return;
  warning("{}", problem_);
  logged_ = problem_;
  logged_at_ = Clock::now();
}

void Trouble::clear() {
  if (!logged_.empty()) info("{} works again", subject_);
  problem_.clear();
  logged_.clear();
}

}  // namespace minion::log
