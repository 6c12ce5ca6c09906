#include "executor/eviction/thresholds.h"

#include <array>
#include <cstdlib>

#include "common/base/enums.h"
#include "common/base/units.h"

namespace minion::executor::eviction {
namespace {

constexpr std::array<std::string_view, 6> kSignalNames = {"memory.available",   "nodefs.available",
                                                          "nodefs.inodesFree",  "imagefs.available",
                                                          "imagefs.inodesFree", "pid.available"};

}  // namespace

std::string_view to_string(Signal signal) {
  return kSignalNames.at(static_cast<std::size_t>(signal));
}

Result<Thresholds::Value> Thresholds::parse_value(std::string_view text) {
  if (text.ends_with('%')) {
    const std::string number(text.substr(0, text.size() - 1));
    char* rest = nullptr;
    const double percent = std::strtod(number.c_str(), &rest);
    if (number.empty() || *rest != '\0' || !(percent >= 0 && percent <= 100)) {
      return fail("\"{}\" is not a percentage from 0 to 100", printable(text));
    }
    // To a kubelet both ends of the range mean that there is no threshold.
    return Value{.percent = text == "100%" ? 0 : percent};
  }
  const auto quantity = parse_quantity(text);
  if (!quantity) return fail(quantity.error());
  if (quantity->units <= 0) return fail("\"{}\" is not positive", printable(text));
  return Value{.quantity = quantity->units};
}

Result<Thresholds> Thresholds::parse(std::string_view text) {
  Thresholds thresholds;
  for (const std::string& item : split(text, ',')) {
    if (trim(item).empty()) continue;
    const std::size_t operation = item.find('<');
    if (operation == std::string::npos) {
      return fail("\"{}\" is no threshold; write it as in memory.available<100Mi", printable(item));
    }
    const std::string_view name = trim(std::string_view(item).substr(0, operation));
    // A kubelet accepts these, and uses the thresholds of nodefs or imagefs in their place.
    if (name == "containerfs.available" || name == "containerfs.inodesFree") continue;
    const auto signal = parse_enum(name, Signal::kPids);
    if (!signal) {
      return fail("\"{}\" is no eviction signal; the signals are {}", printable(name),
                  join({kSignalNames.begin(), kSignalNames.end()}, ", "));
    }
    const auto value = parse_value(trim(std::string_view(item).substr(operation + 1)));
    if (!value) return fail(value.error(), "{}", name);
    thresholds.values_[*signal] = *value;
  }
  return thresholds;
}

std::int64_t Thresholds::of(Signal signal, std::int64_t capacity) const {
  const auto found = values_.find(signal);
  if (found == values_.end()) return 0;
  const auto [quantity, percent] = found->second;
  return quantity + static_cast<std::int64_t>(static_cast<double>(capacity) * percent / 100);
}

}  // namespace minion::executor::eviction
