// Publishes the address groups that NetworkPolicies name, writing only the shards that differ. It
// also warns of a policy on behalf of the first release's minions, which say nothing of it.
#pragma once

#include "common/kube/informer.h"
#include "scheduler/policies/group_index.h"

namespace minion::scheduler {

class PolicyPublisher {
 public:
  // The informers must be synced. Give it a client with no rate limit: it makes one call at a time.
  PolicyPublisher(kube::Client& client, kube::EventRecorder& events,
                  const kube::Informer<Pod>& pods, const kube::Informer<Node>& nodes);

  template <class Pointer>
  void changed(const Pointer& before, const Pointer& after) {
    index_.change(before, after);
    wakeup_.notify();
  }
  // It must be told of every namespace before the loop next turns.
  void namespace_changed(const std::string& name, std::optional<StringMap> labels);

  // An empty string in the list stands for no problem.
  std::vector<std::string> problems() const;

 private:
  struct PublishedShard {
    network::Shard::Name meta;
    GroupId group;
    std::string digest;  // Of its data.
  };

  static PublishedShard decode_published(JsonView config_map);
  Task<> publish_due();
  Task<Result<>> publish(GroupId group);
  std::set<std::string> find_silent_minions() const;
  Task<> warn_for_silent_minions();

  kube::Client& client_;
  kube::EventRecorder& events_;
  const kube::Informer<Node>& nodes_;
  GroupIndex index_;
  log::ThrottledWarning write_warning_{"publishing the addresses that NetworkPolicies select"};
  log::ThrottledWarning silent_warning_{"enforcing NetworkPolicies"};
  Wakeup wakeup_;
  kube::Informer<PolicyGroups> policies_;
  kube::Informer<PublishedShard> shards_;
  Job publishing_;
  Job warning_;
};

}  // namespace minion::scheduler
