#include "common/base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "common/base/strings.h"

namespace minion {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNumber = "0123456789.";

std::optional<Duration> duration_unit(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Duration>, 7> kUnits = {
      {{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};
  for (const auto& [unit_name, unit] : kUnits) {
    if (name == unit_name) return unit;
  }
  return std::nullopt;
}

std::string_view take(std::string_view& text, std::size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

// Exact, and never with an exponent. The unit is a power of ten.
std::string in_decimal(Duration duration, Duration unit) {
  const std::string fraction = std::to_string((unit + duration % unit).count()).substr(1);
  const std::string digits = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  return fmt::format("{}{}{}", duration / unit, digits.empty() ? "" : ".", digits);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (text == "0") return Duration::zero();
  constexpr Duration kLongest = 200 * 365 * 24h;
  double nanoseconds = 0;
  std::string_view rest = text;
  do {
    const std::string_view number = take(rest, rest.find_first_not_of(kNumber));
    const auto unit = duration_unit(take(rest, rest.find_first_of(kNumber)));
    double value = 0;
    const auto parsed = std::from_chars(number.begin(), number.end(), value);
    if (!unit || parsed.ec != std::errc() || parsed.ptr != number.end()) {
      return fail("\"{}\" is not a duration; write it like 30s, 5m or 1h30m", printable(text));
    }
    nanoseconds += value * static_cast<double>(unit->count());
  } while (!rest.empty());
  if (nanoseconds > static_cast<double>(kLongest.count())) {
    return fail("\"{}\" is longer than 200 years", printable(text));
  }
  return Duration(std::llround(nanoseconds));
}

std::string format_duration(Duration duration) {
  if (duration < 0s) return "-" + format_duration(-duration);
  if (duration == 0s) return "0s";
  if (duration < 1s) return in_decimal(duration, 1ms) + "ms";
  std::string text;
  if (duration >= 1h) text += fmt::format("{}h", duration / 1h);
  if (duration >= 1min) text += fmt::format("{}m", duration % 1h / 1min);
  return text + in_decimal(duration % 1min, 1s) + "s";
}

std::string format_time(WallTime time, int fraction_digits) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = second.time_since_epoch().count();
  std::tm fields{};
  gmtime_r(&since_epoch, &fields);
  std::string text =
      fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", fields.tm_year + 1900, fields.tm_mon + 1,
                  fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec);
  if (fraction_digits > 0) {
    text += fmt::format(".{:09}", Duration(time - second).count())
                .substr(0, static_cast<std::size_t>(fraction_digits) + 1);
  }
  return text + "Z";
}

WallTime from_unix_time(std::int64_t seconds) {
  return WallClock::from_time_t(
      std::clamp<std::time_t>(seconds, 0, WallClock::to_time_t(WallTime::max()) - 1));
}

std::optional<WallTime> parse_time(std::string_view text) {
  std::tm fields{};
  const std::string whole(take(text, std::string_view("2006-01-02T15:04:05").size()));
  const char* const end = strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  const int year = fields.tm_year + 1900;
  if (end == nullptr || *end != '\0' || year < 1900 || year > 2200) return std::nullopt;
  WallTime time = WallClock::from_time_t(timegm(&fields));

  if (text.starts_with('.')) {
    text.remove_prefix(1);
    std::string fraction(take(text, text.find_first_not_of(kDigits)));
    fraction.resize(9, '0');
    time += Duration(parse_integer(fraction).value_or(0));
  }
  if (text == "Z") return time;
  if (text.size() != 6 || (text[0] != '+' && text[0] != '-') || text[3] != ':') return std::nullopt;
  const auto hours = parse_integer(text.substr(1, 2));
  const auto minutes = parse_integer(text.substr(4, 2));
  if (!hours || !minutes) return std::nullopt;
  return time - (text[0] == '+' ? 1 : -1) * (*hours * 1h + *minutes * 1min);
}

}  // namespace minion
