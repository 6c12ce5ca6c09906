#include "logrotate/policy.h"

namespace minion::logrotate {
namespace {

Result<Bytes> parse_max_size(std::string_view text) {
  // Anything smaller is a forgotten unit, or Docker's "10m", which here is a hundredth of a byte.
  constexpr Bytes kSmallest(256);
  const auto quantity = parse_quantity(text);
  if (!quantity) return fail(quantity.error());
  if (quantity->bytes() < kSmallest) {
    return fail("{} is less than {} bytes; write a size such as 10Mi", text, kSmallest);
  }
  return quantity->bytes();
}

}  // namespace

void add_flags(FlagSet& flags, Policy& policy) {
  const auto set_max_size = [&policy](std::string_view text) {
    return parse_max_size(text).map([&](Bytes size) { policy.max_size = size; });
  };
  flags.add("max-log-size", "SIZE", policy.max_size.str(), set_max_size,
            "The size that no log file exceeds.");
  flags.add("max-log-backups", policy.max_backups, 0, 1'000'000,
            "How many rotated files of each log to keep; 0 keeps any number.");
  flags.add("max-log-age", policy.max_age_days, 0, 36'500,
            "For how many days to keep a rotated file; 0 keeps it for ever.");
  flags.add("compress-logs", policy.compress, "Compresses rotated files with gzip.");
}

}  // namespace minion::logrotate
