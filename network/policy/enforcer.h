// Enforces the NetworkPolicies that select this node's pods, or says of each why it does not.
#pragma once

#include "common/base/condition.h"
#include "common/base/semaphore.h"
#include "network/policy/group_watch.h"
#include "network/policy/kernel_tables.h"

namespace minion::network {

class PolicyEnforcer {
 public:
  struct Settings {
    bool enforces = true;
    // Why policies do not hold here, or not wholly, with the remedy. Empty if they do.
    std::function<std::string()> shortcoming;
    // Keeps which namespaces have policies, for pods that start while the API server is away.
    std::string checkpoint;
    // Whether this is the process that keeps the host's pod network. No other touches the tables.
    std::function<bool()> owns_tables;
  };

  // `on_change` is called when problem() may have changed.
  PolicyEnforcer(kube::Client& client, kube::EventRecorder& events, Settings settings,
                 Callback on_change);

  // Until `complete` is first true, the rules of an earlier executor are left as they are.
  void set_pods(std::vector<LocalPod> pods, bool complete);

  // For when Settings::owns_tables() or Settings::shortcoming() may have changed.
  void review() { changed_.notify(); }

  // Ends once the pod's rules are in the kernel. Call it before any of its containers starts.
  Task<Result<>> admit(LocalPod pod);

  // Nothing while that is not known yet, and an empty string if there is none.
  const std::optional<std::string>& problem() const { return problem_; }
  // The key of the policy that has that problem, if it is one policy's.
  std::string policy_with_problem() const {
    return refusals_.empty() ? "" : refusals_.begin()->first;
  }

 private:
  void hear_news();
  Task<Result<>> catch_up(std::string ns);
  Task<Result<>> hold(LocalPod pod);
  bool is_informed() const { return policies_.synced() && pods_complete_; }
  std::vector<LocalPod> all_pods() const;

  Task<> maintain();
  Task<Result<>> enforce();
  CompiledPolicies compile();
  void report(StringMap refusals);
  void save_checkpoint();

  kube::Client& client_;
  kube::EventRecorder& events_;
  const Settings settings_;
  Callback on_change_;
  std::vector<LocalPod> pods_;
  bool pods_complete_ = false;
  std::map<kube::Uid, LocalPod>
      admitted_;  // Those that set_pods() has not yet had with an address.
  StringMap refusals_;
  std::optional<std::string> problem_;
  std::string saved_;
  Wakeup changed_;
  Condition news_;  // Of a policy or a group.
  Semaphore one_writer_{1};
  PolicyKernel kernel_;
  GroupWatch groups_;
  kube::Informer<Policy> policies_;
  Job job_;
};

}  // namespace minion::network
