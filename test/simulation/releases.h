// The revisions that the scheduler goes through, and its port, from which minions fetch them.
#pragma once

#include "scheduler/model/settings.h"
#include "test/fakes/http.h"
#include "world.h"

namespace minion::simulation {

class Releases final : public fakes::HttpServer {
 public:
  static constexpr const char* kUrl = "http://scheduler";

  // In some runs, the first is of a version that cannot be upgraded in place.
  explicit Releases(World& world);

  // It may need more CPU, or another pod network. Or it is an earlier one again.
  void publish_next();

  const scheduler::ExecutorTemplate& current() const { return all_.at(current_); }
  // The first release's is the overlay, and the others are named networks.
  std::string pod_network() const;
  bool has_changed() const { return all_.size() > 1; }
  // Whether every minion so far can reach every other revision in place.
  bool are_compatible() const { return compatible_; }

 private:
  void add(bool reports_revision);
  void serve(const std::shared_ptr<fakes::HttpCall>& call) override;
  Duration latency() override { return world_.latency(); }

  World& world_;
  std::vector<scheduler::ExecutorTemplate> all_;
  std::size_t current_ = 0;
  std::string pod_network_ = "overlay";
  bool compatible_ = true;
};

}  // namespace minion::simulation
