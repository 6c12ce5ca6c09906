// Reads what the node and its containers use.
#pragma once

#include <map>

#include "cgroups/layout.h"
#include "executor/server/site.h"
#include "executor/server/usage.h"

namespace minion::executor::server {

class Meter {
 public:
  explicit Meter(const Site& site);

  Task<NodeUsage> read();

 private:
  using Samples = std::map<std::string, Sample>;  // By container, and under "" the machine's.

  std::optional<Sample> sample_container(const Container& container) const;
  void add_rate(const std::string& key, Sample& sample, Samples& next) const;

  const Site& site_;
  Result<cgroups::Layout> layout_;
  Samples earlier_;
};

}  // namespace minion::executor::server
