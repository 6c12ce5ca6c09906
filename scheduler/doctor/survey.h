// What the checks of `minion-scheduler doctor` share. Each question is asked when a check first
// needs its answer, and only once. Every call blocks, and none changes anything.
#pragma once

#include "common/base/wait.h"
#include "scheduler/commands/operation.h"
#include "scheduler/shell/address.h"

namespace minion::scheduler::doctor {

class Survey {
 public:
  explicit Survey(Options options);

  const Options& options() const { return options_; }
  Loop& loop() { return loop_; }

  mesos::MasterClient& master() { return master_; }
  // Only those that --agent-selector admits, by their host names.
  const Result<std::vector<mesos::Agent>>& agents();
  // Whether this host is an agent, admitted or not.
  bool is_on_an_agent() { return agents() && is_on_an_agent_; }
  // On an agent, a gateway would take the locks that its minion needs.
  bool host_needs_gateway() {
    return contract::is_flat(options_.settings.pod_network) && agents() && !is_on_an_agent_;
  }
  // Where a scheduler on this host would serve. It needs a master that answers.
  Result<Addresses> own_addresses();
  // Empty unless the host's name or address alone shows that they cannot.
  std::string why_agents_cannot_reach(const std::string& host);

  // The user as whom the API server knows us. The calls below fail if this does.
  const Result<std::string>& user();
  kube::Client& api() { return operation_->client(); }
  Result<Json> get(const std::string& path);
  // `query` is empty, or ends in "&".
  Result<std::vector<Json>> list(const std::string& path, const std::string& query = "");
  const Result<std::vector<Node>>& nodes();
  Result<std::vector<Subnet>> service_ranges();
  // The first of those calls that failed for a cause other than our rights or a missing object.
  const std::optional<Error>& outage() const { return outage_; }

  // The scheduler that led last, which may have ended since.
  const Result<Leader>& last_leader();
  bool scheduler_runs();
  // That scheduler's status, which lists only the unfit agents.
  const Result<Json>& status();

 private:
  template <class T>
  Result<T> noting_outage(Result<T> answer);

  Options options_;
  Loop loop_;
  mesos::MasterClient master_;
  std::optional<Operation> operation_;
  std::optional<Result<std::vector<mesos::Agent>>> agents_;
  std::optional<Result<std::string>> user_;
  std::optional<Result<std::vector<Node>>> nodes_;
  std::optional<Error> outage_;
  std::optional<Result<Leader>> leader_;
  bool scheduler_runs_ = false;
  bool is_on_an_agent_ = false;
  std::optional<Result<Json>> status_;
};

}  // namespace minion::scheduler::doctor
