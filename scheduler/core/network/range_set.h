// Ranges of addresses, none of which overlaps another.
#pragma once

#include <set>

#include "common/net/ipv4.h"

namespace minion::scheduler {

class RangeSet {
 public:
  bool overlaps(const Subnet& range) const {
    const auto after = ranges_.upper_bound({range.last(), 32});
    return after != ranges_.begin() && std::prev(after)->overlaps(range);
  }

  // Returns false, and adds nothing, if the range overlaps one that is there.
  bool add(const Subnet& range) { return !overlaps(range) && ranges_.insert(range).second; }

 private:
  std::set<Subnet> ranges_;
};

}  // namespace minion::scheduler
