// Removes unused images that Minion pulled, when their disk is fuller than
// --image-gc-high-threshold or a threshold of eviction is met there.
#pragma once

#include "executor/eviction/evictor.h"
#include "executor/eviction/pulled_images.h"

namespace minion::executor::eviction {

class ImageCollector {
 public:
  explicit ImageCollector(Evictor& evictor);

  // Removes images until `enough` says so, or none is left that may go.
  Task<> collect(std::function<bool()> enough);

 private:
  Task<> keep_within_thresholds();
  Task<> keep_noting_use();
  // Also notes the use of those that are in use.
  Task<Result<std::vector<StoredImage>>> find_removable();
  std::optional<Supply> disk() const;

  Evictor& evictor_;
  const NodeContext& node_;
  PulledImages pulled_;
  log::ThrottledWarning warning_{"removing unused images"};
  Job collecting_;
  Job noting_;
};

}  // namespace minion::executor::eviction
