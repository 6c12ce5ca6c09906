#pragma once

#include "common/base/flags.h"
#include "executor/eviction/thresholds.h"

namespace minion::executor::eviction {

// The flags and their defaults are a kubelet's.
struct Options {
  Thresholds hard = Thresholds::parse(kDefaultThresholds).value();
  Duration transition_period = 5min;
  int image_gc_high_percent = 85;
  int image_gc_low_percent = 80;
  Duration minimum_image_age = 2min;
};

void add_flags(FlagSet& flags, Options& options);

}  // namespace minion::executor::eviction
