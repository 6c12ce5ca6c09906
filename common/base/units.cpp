#include "common/base/units.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "common/base/strings.h"

namespace minion {
namespace {

// A quantity's suffix multiplies it by 10^decimal * 1024^binary.
struct Scale {
  std::int64_t decimal = 0;
  int binary = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  constexpr std::string_view kDecimal = "num kMGTPE";
  constexpr std::string_view kBinary = "KMGTPE";
  if (suffix.empty()) return Scale{};
  if (const auto at = kDecimal.find(suffix[0]); suffix.size() == 1) {
    if (at == std::string_view::npos || suffix == " ") return std::nullopt;
    return Scale{.decimal = 3 * (static_cast<std::int64_t>(at) - 3)};
  }
  if (const auto at = kBinary.find(suffix[0]);
      suffix.substr(1) == "i" && at != std::string_view::npos) {
    return Scale{.binary = static_cast<int>(at) + 1};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto exponent = parse_integer(suffix.substr(suffix[1] == '+' ? 2 : 1));
  if (!exponent || suffix.substr(1, 2) == "+-") return std::nullopt;
  return Scale{.decimal = *exponent};
}

void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

// digits * 10^exponent, rounded up and saturated.
std::int64_t round_up(std::string digits, std::int64_t exponent) {
  digits.insert(0, static_cast<std::size_t>(std::max<std::int64_t>(-exponent, 0)) + 1, '0');
  digits.append(static_cast<std::size_t>(std::max<std::int64_t>(exponent, 0)), '0');
  const auto point = digits.size() - static_cast<std::size_t>(std::max<std::int64_t>(-exponent, 0));
  const std::int64_t whole = parse_integer(digits.substr(0, point)).value_or(INT64_MAX);
  const bool has_fraction = digits.find_first_not_of('0', point) != std::string::npos;
  return whole + (has_fraction && whole < INT64_MAX ? 1 : 0);
}

// "16g", "16GB" and "16 Gi" all suggest "16G" or "16Gi".
std::string suggestion(std::string_view number, std::string_view suffix) {
  constexpr std::string_view kLower = "kmgtpe";
  constexpr std::string_view kUpper = "KMGTPE";
  const std::string unit = to_lower(trim(suffix));
  const auto at = unit.empty() ? std::string_view::npos : kLower.find(unit[0]);
  if (number.empty() || at == std::string_view::npos) return {};
  const std::string rest = unit.substr(1);
  if (!rest.empty() && rest != "i" && rest != "b" && rest != "ib") return {};
  return fmt::format(R"( (did you mean "{0}{1}" or "{0}{2}i"?))", number,
                     at == 0 ? 'k' : kUpper[at], kUpper[at]);
}

}  // namespace

Result<Quantity> parse_quantity(std::string_view text) {
  constexpr std::size_t kLongestShown = 100;
  const bool negative = text.starts_with('-');
  const std::string_view body = text.substr(negative || text.starts_with('+') ? 1 : 0);
  const std::string_view number = body.substr(0, body.find_first_not_of("0123456789."));
  const std::string_view suffix = body.substr(number.size());
  const auto scale = parse_suffix(suffix);

  std::string digits(number);
  const auto points = std::erase(digits, '.');
  if (!scale || digits.empty() || points > 1) {
    return fail("\"{}\" is not a quantity{}", printable(text, kLongestShown),
                scale || text.size() > kLongestShown ? "" : suggestion(number, suffix));
  }

  const auto decimals = points == 0 ? 0 : number.size() - number.find('.') - 1;
  // Beyond this, any digits give the largest amount or the smallest.
  const std::int64_t farthest = std::ssize(digits) + 50;
  const std::int64_t exponent =
      std::clamp(scale->decimal, -farthest, farthest) - static_cast<std::int64_t>(decimals);
  for (int i = 0; i < scale->binary; ++i) multiply_by_1024(digits);
  const std::int64_t sign = negative ? -1 : 1;
  return Quantity{.units = sign * round_up(digits, exponent),
                  .thousandths = sign * round_up(digits, exponent + 3)};
}

std::string Millicpu::str() const {
  return count % 1000 == 0 ? std::to_string(count / 1000) : fmt::format("{}m", count);
}

std::string Bytes::str() const {
  constexpr std::array kSuffixes = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  std::int64_t value = count;
  std::size_t power = 0;
  for (; value != 0 && value % 1024 == 0; value /= 1024) ++power;
  return fmt::format("{}{}", value, kSuffixes.at(power));
}

std::int64_t Bytes::mebibytes_rounded_up() const {
  const std::int64_t one = mebibytes(1).count;
  return count / one + (count % one > 0 ? 1 : 0);
}

}  // namespace minion
