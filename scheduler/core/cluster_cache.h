// The API objects that placement reads, other than pods, and the Cluster that plugins see.
//
// The Cluster is derived from the Nodes here and from the node that each pod is assigned to. Only
// AgentTable changes the Nodes, and only PodTable the assignments.
#pragma once

#include <set>
#include <unordered_map>

#include "scheduler/core/network/service_addresses.h"
#include "scheduler/core/queue/rescan_timer.h"
#include "scheduler/model/budget.h"

namespace minion::scheduler {

class ClusterCache {
 private:
  // A pod as plugins see it. `pod` is null if they do not see it.
  struct VisiblePod {
    PodPointer pod;
    NodePointer node;
    std::vector<std::string> holds;
    bool reserved = false;
    HostPortsPointer ports;
    bool has_task = false;

    bool operator==(const VisiblePod&) const = default;
  };

 public:
  // The node that an unfinished pod is on or is going to. That Node need not exist.
  struct Assignment {
    PodPointer pod;  // Null if the pod is on no node.
    std::string node_name;
    bool counted = false;  // Whether it counts towards kPodsPerNode.
    std::vector<std::string> holds;
    bool reserved = false;  // Whether it only has a reservation there.
    HostPortsPointer ports;
    bool has_task = false;
  };

  // The cache's data about one pod. It is stored in the TrackedPod, which saves a look-up.
  class Entry {
    friend class ClusterCache;

    Assignment assignment_;
    VisiblePod visible_;
  };

  ClusterCache(const Context& context, RescanTimer& rescan);
  ClusterCache(const ClusterCache&) = delete;
  ClusterCache& operator=(const ClusterCache&) = delete;

  const Cluster& cluster() const { return cluster_; }

  // Every Node of the cluster, including those of other schedulers.
  const std::map<std::string, NodePointer>& nodes() const { return nodes_; }
  // Null if there is no such Node.
  const NodePointer& find_node(const std::string& name) const;
  // Whether this scheduler registered the Node.
  bool is_ours(const Node& node) const;

  std::vector<kube::Uid> pods_on(const std::string& node_name) const;
  // How many of them count towards kPodsPerNode.
  std::int64_t count_pods_on(const std::string& node_name) const;
  // The Node's allocatable extended resources, less the requests of those same pods.
  ExtendedResources free_extended_resources(const Node& node) const;
  // Whether another pod has the hold, and has more than a reservation.
  bool is_held_by_another(const std::string& hold, const kube::Uid& pod) const;

  std::vector<const Budget*> budgets_of(const Pod& pod) const;
  const ServiceAddresses& services() const { return services_; }

  // Without labels, the namespace has been deleted.
  void update_namespace(const std::string& name, std::optional<StringMap> labels);
  // `before` is null for a new object, and `after` for a deleted one.
  template <class T>
  void update_storage(const std::shared_ptr<const T>& before,
                      const std::shared_ptr<const T>& after) {
    storage_.update(before, after);
    rescan_.request();
  }
  void update(const BudgetPointer& before, const BudgetPointer& after);
  void update(const ServicePointer& before, const ServicePointer& after);

 private:
  friend class AgentTable;
  void update_node(const std::string& name, const NodePointer& node_or_null);
  void set_schedulable_nodes(std::vector<const Node*> nodes);
  void replace_schedulable_node(const Node& before, const Node& after);

  friend class PodTable;
  void assign(Entry& entry, Assignment assignment);

  // These three change only what plugins see. restore() undoes the other two.
  friend class DryRun;
  void assume(Entry& entry, const PodPointer& pod, const NodePointer& node);
  void hide(Entry& entry) { show(entry, {}); }
  void restore(Entry& entry);

  struct NodePods {
    std::map<kube::Uid, Entry*> entries;
    std::int64_t counted = 0;
  };

  void show(Entry& entry, VisiblePod pod);
  void change_hold(const std::string& hold, const VisiblePod& pod, bool held);

  const Context& context_;
  RescanTimer& rescan_;
  std::map<std::string, NodePointer> nodes_;
  std::map<std::string, StringMap> namespace_labels_;
  Storage storage_;
  std::map<std::string, BudgetPointer> budgets_;
  ServiceAddresses services_;

  Cluster cluster_;
  std::unordered_map<std::string, NodePods> pods_by_node_;
  // For each hold, the pods that list it, as (reserved, UID). The first is its holder, so a pod
  // that only has a reservation gives way to one that has a task.
  std::map<std::string, std::set<std::pair<bool, kube::Uid>>> claimants_;
};

}  // namespace minion::scheduler
