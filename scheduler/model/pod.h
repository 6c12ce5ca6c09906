// A pod, with the rules that choose its node.
#pragma once

#include <memory>

#include "common/kube/pod.h"
#include "scheduler/model/node.h"
#include "scheduler/model/selector.h"

namespace minion::scheduler {

struct Toleration {
  enum class Operator { kEqual, kExists, kGreater, kLess, kUnknown };

  std::string key;  // Empty for every key.
  Operator op = Operator::kEqual;
  std::string value;
  std::string effect;  // Empty for every effect.

  bool tolerates(const Taint& taint) const;
  auto operator<=>(const Toleration&) const = default;
};

// A term of pod affinity or anti-affinity.
struct PodTerm {
  bool anti = false;
  int weight = 0;  // Zero for a required term.
  std::string topology_key;
  std::optional<Selector> pods;
  std::vector<std::string> namespaces;
  std::optional<Selector> namespace_selector;

  auto operator<=>(const PodTerm&) const = default;
};

struct SpreadConstraint {
  std::string topology_key;
  std::optional<Selector> pods;
  bool required = false;
  std::int64_t max_skew = 1;
  std::int64_t min_domains = 1;
  bool honours_node_affinity = true;
  bool honours_taints = false;

  auto operator<=>(const SpreadConstraint&) const = default;
};

// The rules that depend only on the node, and not on the other pods there.
struct NodeRules {
  Selector node_selector;
  std::optional<std::vector<NodeTerm>> required_nodes;  // One of them must match.
  std::vector<Toleration> tolerations;

  bool tolerates(const Taint& taint) const;
  const Taint* first_untolerated_taint(const Node& node) const;
  bool matches_node_affinity(const Node& node) const;
  auto operator<=>(const NodeRules&) const = default;
};

struct Pod : kube::Pod, NodeRules {
  std::int64_t priority = 0;
  bool may_preempt = true;
  std::string nominated_node;
  kube::Uid controller;
  std::string controller_kind;
  bool gated = false;
  std::vector<NodeTerm> preferred_nodes;
  std::vector<PodTerm> pod_terms;
  std::vector<SpreadConstraint> spread;
  ExtendedResources extended;  // Its requests.
  // The paths of the fields that affect placement and that no plugin honours.
  std::vector<std::string> unhonoured_fields;

  bool bound() const { return !spec.node_name.empty(); }
  bool terminating() const { return meta.deletion_time.has_value(); }
  bool finished() const { return kube::is_terminal(status.phase); }
  // If such a pod needs a task, that is to replace one which it has lost.
  bool has_run() const { return bound() && status.start_time && !status.refused_outright(); }
  // Whether the scheduler's annotations are its own. A manifest that was copied from a running pod
  // has those of that pod.
  bool was_given_task() const;
  bool is_daemon() const { return controller_kind == "DaemonSet"; }
  std::vector<const kube::ClaimVolume*> claims() const;  // One for each claim.
  // The name of the only node that it can go to, as for a DaemonSet's pod; or nullptr.
  const std::string* pinned_node() const;
};

using PodPointer = std::shared_ptr<const Pod>;

Pod decode_pod(JsonView object);

}  // namespace minion::scheduler
