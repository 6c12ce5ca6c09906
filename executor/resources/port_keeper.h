// Has Mesos hold the host ports of static pods that came after the ExecutorInfo, with one extension
// task for each. No I/O.
#pragma once

#include <map>
#include <set>

#include "executor/resources/holdings.h"

namespace minion::executor {

class PortKeeper {
 public:
  // `wanted` leaves out the ports that the executor itself holds.
  void update(const std::set<int>& wanted, const Extensions& held, Random& random);

  const Extensions& surplus() const { return surplus_; }
  std::vector<contract::ExtensionRequest> requests() const;

 private:
  std::map<int, std::string> tokens_;  // Of the requests.
  Extensions surplus_;
};

}  // namespace minion::executor
