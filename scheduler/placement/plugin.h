// The extension points of placement. A plugin is a function that works out what one pod needs and
// gives a Rule, which then judges each candidate. To add one, write its file, declare it at the end
// of this one, and list it in placer.cpp.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/mesos/operator_api.h"
#include "scheduler/model/demand.h"
#include "scheduler/model/storage.h"

namespace minion::scheduler {

// An agent, with resources that a pod might take there.
struct Candidate {
  const mesos::Agent* agent = nullptr;
  const Node* node = nullptr;
  mesos::Resources free;  // What a new executor needs has been taken out.
  bool offered = false;   // Otherwise `free` is the whole agent, as if it were idle.
  std::int64_t pods = 0;
};

// A pod that runs on a node, or has been launched for it.
struct Resident {
  const Pod* pod = nullptr;
  const Node* node = nullptr;
};

struct Cluster {
  std::vector<const Node*> nodes;  // Those of this scheduler.
  std::vector<Resident> residents;
  std::vector<Resident> residents_with_terms;  // Those that have pod affinity or anti-affinity.
  const std::map<std::string, StringMap>* namespace_labels = nullptr;
  const Storage* storage = nullptr;

  void add(Resident resident) {
    residents.push_back(resident);
    if (!resident.pod->pod_terms.empty()) residents_with_terms.push_back(resident);
  }
};

// All of it outlives the Rules that are made from it.
struct Request {
  const Pod& pod;
  const Demand& demand;
  const Cluster& cluster;
  const Settings& settings;
};

// What a pod has taken from a candidate. It becomes the task.
struct Claim {
  mesos::Resources resources;
  std::optional<mesos::call::TaskInfo::Limits> limits;
  std::vector<kube::ContainerPort> ports;
};

// Why not, for the pod's owner. Agents that are refused in the same words are counted together.
using Refusal = std::optional<std::string>;

class Rule {
 public:
  virtual ~Rule() = default;

  virtual Refusal filter(const Candidate& /*candidate*/) const { return std::nullopt; }

  // Higher is better. Any scale will do: each rule's scores are stretched over the same range.
  virtual std::int64_t score(const Candidate& /*candidate*/) const { return 0; }

  // Called for the chosen candidate, which has passed every filter. A claim needs no undoing, since
  // it lives in the task: when that ends, Mesos has the resources back and the pod is no resident.
  virtual void reserve(Candidate& /*candidate*/, Claim& /*claim*/) const {}
};

// Each gives nullptr if it has nothing to say about the pod.
std::unique_ptr<Rule> node_affinity_plugin(const Request& request);
std::unique_ptr<Rule> volumes_plugin(const Request& request);
std::unique_ptr<Rule> taints_plugin(const Request& request);
std::unique_ptr<Rule> pod_affinity_plugin(const Request& request);
std::unique_ptr<Rule> topology_spread_plugin(const Request& request);
std::unique_ptr<Rule> resources_plugin(const Request& request);
std::unique_ptr<Rule> ports_plugin(const Request& request);

}  // namespace minion::scheduler
