// The zone of this host's Node, for topology hints.
#pragma once

#include "common/kube/watch.h"

namespace minion::proxy {

class ZoneWatch {
 public:
  ZoneWatch(kube::Client& client, const std::string& node, Callback on_change);

  // Empty while it is unknown, or if the Node has none.
  const std::string& zone() const { return zone_; }
  const std::string& problem() const { return watch_.problem(); }

 private:
  void set(std::string zone);

  std::string zone_;
  Callback on_change_;
  kube::Watch watch_;
};

}  // namespace minion::proxy
