// The framework's id, which is all that the scheduler stores: a ConfigMap in kube-system.
//
// load() and save() retry while the API server is away or forbids them. They fail only if an
// operator must act and start the scheduler again.
#pragma once

#include "common/kube/client.h"
#include "common/mesos/ids.h"

namespace minion::scheduler {

class FrameworkStore {
 public:
  FrameworkStore(kube::Client& client, const std::string& scheduler_name);

  // Empty if there is none yet.
  Task<Result<mesos::FrameworkId>> load();
  Task<Result<>> save(mesos::FrameworkId id);

  // The same as load(), but it does not retry.
  Task<Result<mesos::FrameworkId>> read();
  Task<Result<>> erase();

  const std::string& name() const { return name_; }
  const std::string& problem() const { return warning_.problem(); }

 private:
  Result<mesos::FrameworkId> decode(const Result<Json>& stored) const;
  Task<> report_and_wait(Error error, Duration pause);

  kube::Client& client_;
  std::string name_;
  Random random_ = Random::from_entropy();
  log::ThrottledWarning warning_{"the store of the framework's id"};
};

}  // namespace minion::scheduler
