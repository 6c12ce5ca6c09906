#include "executor/resources/usage_history.h"

#include <utility>

namespace minion::executor {

void UsageHistory::add(TimePoint now, Bytes use) {
  previous_ = std::exchange(latest_, use);
  std::erase_if(peaks_, [&](const Sample& sample) {
    return sample.use <= use || now - sample.time >= kWindow;
  });
  peaks_.push_back({now, use});
}

}  // namespace minion::executor
