// Reads what the node and its containers use, from /proc and their cgroups.
#pragma once

#include <map>

#include "cgroups/layout.h"
#include "executor/server/handlers.h"
#include "executor/server/stats.h"

namespace minion::executor::server {

class StatsProvider {
 public:
  explicit StatsProvider(const HandlerContext& context);

  Task<NodeStats> read();

 private:
  using Samples = std::map<std::string, Sample>;  // By container id. The machine's key is empty.

  std::optional<Sample> sample_container(const Container& container) const;
  void add_rate(const std::string& key, Sample& sample, Samples& next) const;

  const HandlerContext& context_;
  Result<cgroups::Layout> layout_;
  Samples earlier_;
};

}  // namespace minion::executor::server
