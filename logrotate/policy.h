// How large a log may grow, and how many of its rotated files are kept.
#pragma once

#include "common/base/flags.h"
#include "common/base/units.h"

namespace minion::logrotate {

struct Policy {
  Bytes max_size = mebibytes(10);
  int max_backups = 5;   // 0 keeps any number.
  int max_age_days = 7;  // 0 keeps them for ever.
  bool compress = false;
};

void add_flags(FlagSet& flags, Policy& policy);

}  // namespace minion::logrotate
