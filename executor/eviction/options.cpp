#include "executor/eviction/options.h"

namespace minion::executor::eviction {

void add_flags(FlagSet& flags, Options& options) {
  flags.add(
      "eviction-hard", "SIGNAL<AMOUNT,...", std::string(kDefaultThresholds),
      [&options](std::string_view text) {
        return Thresholds::parse(text).map(
            [&](Thresholds hard) { options.hard = std::move(hard); });
      },
      "Pods are evicted while less than this is left; a signal that is not named has no "
      "threshold.");
  flags.add("eviction-pressure-transition-period", options.transition_period,
            "For how long the Node keeps a pressure condition after the shortage has ended.");
  flags.add("image-gc-high-threshold", options.image_gc_high_percent, 0, 100,
            "The percentage of the images' disk in use at which unused images that Minion pulled "
            "are removed; 100 for never.");
  flags.add("image-gc-low-threshold", options.image_gc_low_percent, 0, 100,
            "The percentage of that disk in use at which the removal stops.");
  flags.add("minimum-image-ttl-duration", options.minimum_image_age,
            "For how long after its pull an image is never removed.");
}

}  // namespace minion::executor::eviction
