// The extension points of placement. A plugin works out what one pod needs and returns a Rule,
// which the scheduler then calls in this order:
//
//   filter -> score -> pre_bind -> reserve -> bind -> (the task is launched, and the pod bound)
//                         |
//                         +-> reserve -> (writes are made; the pod waits with no offer) -> filter
//
// Rules do no I/O and keep nothing from one pod to the next.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/mesos/operator_api.h"
#include "scheduler/model/demand.h"
#include "scheduler/placement/cluster.h"

namespace minion::scheduler {

// An agent, with resources that a pod might take there.
struct Candidate {
  const mesos::Agent* agent = nullptr;
  const Node* node = nullptr;
  mesos::Resources free;  // What a new executor needs has been taken out.
  bool offered = false;   // If false, `free` is the whole agent, as if it were idle.
  bool in_maintenance = false;
  std::int64_t pods = 0;
  const mesos::PortSet* suspect_ports = nullptr;  // Ports to assign only if no other is free.
  Millicpu cpu_room{INT64_MAX};  // The further requests that the executor's cgroup can take.
  ExtendedResources extended;    // What the Node's status has, less what pods use.
};

// All of it outlives the Rules that are made from it.
struct Request {
  const Pod& pod;
  const Demand& demand;
  const Cluster& cluster;
  const Settings& settings;

  bool is_itself(const AssignedPod& assigned) const {
    return assigned.pod->meta.uid == pod.meta.uid;
  }
  bool has(const std::string& hold) const {
    const auto holder = cluster.holders.find(hold);
    return holder != cluster.holders.end() && holder->second == pod.meta.uid;
  }
  bool may_have(const std::string& hold) const {
    return has(hold) || !cluster.holders.contains(hold);
  }
};

// What a pod has reserved. The task is made from it.
struct Claim {
  mesos::Resources resources;
  std::vector<kube::ContainerPort> ports;
  // Names, without commas, for things that only one pod in the cluster may have. The pod keeps them
  // until its placement fails or it ends, even across restarts of the scheduler.
  std::vector<std::string> holds;
};

// A JSON merge patch for the API server.
struct Write {
  std::string path;
  Json patch;

  bool operator==(const Write&) const = default;
};

// What must happen before a pod may be bound to a node.
struct Preparation {
  std::string awaited;        // Completes the sentence "the pod waits for ...".
  std::vector<Write> writes;  // Those that the cluster does not show yet.
  std::vector<Write> undo;    // Made if the preparation fails.
};

// Why a pod cannot go to an agent, in words for the pod's owner. Agents that are refused in the
// same words are counted together. Tools look for kube-scheduler's phrases, so where it has one,
// begin with that and add any detail in parentheses. Anything else should be a whole clause.
using Refusal = std::optional<std::string>;

class Rule {
 public:
  virtual ~Rule() = default;

  virtual Refusal filter(const Candidate& /*candidate*/) const { return std::nullopt; }

  // Higher is better. Any scale will do, since each rule's scores are normalised to the same range.
  virtual std::int64_t score(const Candidate& /*candidate*/) const { return 0; }

  // The other three are called only for the chosen candidate, which has passed every filter.

  // Takes what the pod needs. The scheduler undoes that by dropping the claim.
  virtual void reserve(Candidate& /*candidate*/, Claim& /*claim*/) const {}

  // Called again as the cluster changes, until it returns nothing. The preparation fails if a write
  // is refused, if a later call asks for a different write, or after --bind-timeout.
  virtual std::optional<Preparation> pre_bind(const Candidate& /*candidate*/) const { return {}; }

  // Adds annotations to the Binding. They travel in the task's data, so they must hold no secret.
  virtual void bind(const Claim& /*claim*/, StringMap& /*annotations*/) const {}
};

struct Plugin {
  // Filters run in this order. What the pod's owner can most easily act on comes first.
  int order = 0;
  std::int64_t weight = 0;  // Of its score.
  bool lasting = false;     // The rebalancer may move a running pod that the filter now refuses.
  // Returns nullptr if the plugin does not apply to the pod.
  std::unique_ptr<Rule> (*prepare)(const Request&) = nullptr;
  // Set this if the filter reads no more of a pod than its PodSignature. One refusal then stands
  // for all the pod's replicas.
  bool impersonal = false;
};

// One for each file in plugins/, in no order.
std::vector<Plugin> all_plugins();

}  // namespace minion::scheduler
