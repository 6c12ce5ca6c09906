// The cluster as plugins see it. It caches the result of each PodQuery, and updates those results
// as pods come and go, so that placing a pod takes no pass over the others.
#pragma once

#include <set>
#include <unordered_set>

#include "scheduler/placement/port_users.h"
#include "scheduler/placement/storage.h"
#include "scheduler/placement/topology_counts.h"

namespace minion::scheduler {

// A pod that runs on a node, has been launched for it, or is being prepared for it. The pod that is
// being placed may be among them, and must not count against itself.
struct AssignedPod {
  const Pod* pod = nullptr;
  const Node* node = nullptr;
};

class Cluster {
 public:
  std::vector<const Node*> nodes;               // Those of this scheduler.
  std::vector<AssignedPod> pods;                // In no order.
  std::vector<AssignedPod> pods_with_affinity;  // Those that have pod affinity or anti-affinity.
  std::unordered_map<std::string, std::vector<const Pod*>> pods_with_claims;  // By node.
  std::map<std::string, kube::Uid> holders;                                   // By hold; see Claim.
  const std::map<std::string, StringMap>* namespace_labels = nullptr;
  const Storage* storage = nullptr;
  PortUsers port_users;
  const std::multiset<int>* node_ports = nullptr;  // Those of Services.

  // The counts leave out `incoming`, which is the pod being placed. They are valid until the
  // cluster next changes.
  TopologyCountsPointer count(const PodQuery& query, const Pod& incoming) const;
  // The affinity terms of assigned pods that select `incoming`, each with the counts of the pods
  // that have that term.
  std::vector<std::pair<const PodTerm*, TopologyCountsPointer>> terms_that_select(
      const Pod& incoming) const;
  // The number of domains among the nodes that the query's rules allow, with or without pods.
  std::int64_t count_domains(const PodQuery& query) const;
  bool selects(const PodTerm& term, const Pod& pod) const;

  // The pod must not have been added already. It and its node must exist until it is removed.
  void add(AssignedPod assigned);
  void remove(const Pod& pod);
  void set_nodes(std::vector<const Node*> all);
  // The caller must remove the node's pods and add them again.
  void replace_node(const Node& before, const Node& after);
  // To be called when a namespace's labels change.
  void drop_cached_counts() const;

 private:
  using Label = std::pair<std::string, std::string>;

  struct Position {
    std::size_t in_pods = 0;
    std::size_t in_pods_with_affinity = 0;
  };
  using CachedCounts = std::map<PodQuery, std::shared_ptr<TopologyCounts>>;
  // The pods that have one label, and the cached counts whose queries select only such pods.
  struct Group {
    std::unordered_map<const Pod*, const Node*> members;
    std::vector<const CachedCounts::value_type*> cached;
  };
  using Groups = std::unordered_map<std::string, Group>;  // By the value of one key.

  struct TermCounts {
    std::shared_ptr<TopologyCounts> counts;
    std::int64_t holders = 0;
  };

  const AssignedPod* find(const Pod& pod) const;
  bool counts(const PodQuery& query, const AssignedPod& assigned) const;
  Group* smallest_group(const PodQuery& query) const;
  void update_cached_counts(const AssignedPod& assigned, int change);
  void update_term_counts(const AssignedPod& assigned, int change);

  std::unordered_map<std::string_view, Position> positions_;  // By UID.
  std::unordered_set<std::string> node_names_;
  // The key is a label that every pod which the term selects must have, or is empty if there is no
  // such label.
  std::map<Label, std::map<PodTerm, TermCounts>> terms_;

  mutable CachedCounts cached_;
  mutable std::vector<const CachedCounts::value_type*> ungrouped_;
  mutable std::map<std::string, Groups> groups_;  // For the label keys that queries have named.
  mutable std::map<std::pair<std::string, NodeRules>, std::int64_t> domains_;
};

}  // namespace minion::scheduler
