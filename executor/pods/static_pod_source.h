// A node's static pods: those that Mesos brought, in ExecutorInfo.data or with an upgrade, then the
// local ones.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/contract/handover.h"
#include "executor/options.h"
#include "static-pods/watcher.h"

namespace minion::executor {

class StaticPodSource {
 public:
  using Manifests = std::vector<std::shared_ptr<const static_pods::Manifest>>;

  // ExecutorInfo.data as it came, for an executor that starts while its agent is away.
  static constexpr const char* kPayloadFile = "/static-pods.payload";

  StaticPodSource(Loop& loop, const Options& options, bool under_mesos,
                  const std::optional<contract::Handover>& handover, Callback on_change);

  // Unzips it into ROOT/static-pods. An executor's data never changes, so only the first call
  // counts, and none does once an upgrade has brought other static pods.
  void take_payload(const std::string& bytes);
  void reload();

  // Whether manifests() has all that there are.
  bool complete() const;
  const Manifests& manifests() const { return manifests_; }
  // Whether it is a local one under Mesos, for which the executor was given no resources.
  bool is_uncounted(const static_pods::Manifest& manifest) const;
  std::vector<std::string> problems() const;

 private:
  void read_payload(const std::string& bytes);
  void merge();

  std::string root_dir_;
  Callback on_change_;
  bool under_mesos_;
  bool awaits_payload_ = under_mesos_;
  std::vector<static_pods::Manifest> from_payload_;
  std::vector<std::string> payload_problems_;
  std::optional<static_pods::Watcher> watcher_;
  Manifests manifests_;
};

}  // namespace minion::executor
