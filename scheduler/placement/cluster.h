// The cluster as plugins see it. It changes pod by pod, and remembers the questions that it has
// answered, so that placing a pod takes no pass over the others.
#pragma once

#include <unordered_set>

#include "scheduler/model/storage.h"
#include "scheduler/placement/census.h"

namespace minion::scheduler {

// A pod that runs on a node, has been launched for it, or is being prepared for it. The pod that is
// being placed may be among them, and must not count against itself.
struct Resident {
  const Pod* pod = nullptr;
  const Node* node = nullptr;
};

class Cluster {
 public:
  std::vector<const Node*> nodes;              // Those of this scheduler.
  std::vector<Resident> residents;             // In no order.
  std::vector<Resident> residents_with_terms;  // Those that have pod affinity or anti-affinity.
  std::map<std::string, kube::Uid> holders;    // By hold; see Claim.
  const std::map<std::string, StringMap>* namespace_labels = nullptr;
  const Storage* storage = nullptr;

  // An answer leaves out `asker`, and is good until the cluster next changes.
  CensusPointer count(const Question& question, const Pod& asker) const;
  // The residents' terms that select `asker`, each with the count of those that have it.
  std::vector<std::pair<const PodTerm*, CensusPointer>> terms_about(const Pod& asker) const;
  // Among the nodes that the question's rules allow, with or without pods.
  std::int64_t count_domains(const Question& question) const;
  bool selects(const PodTerm& term, const Pod& pod) const;

  // The pod is not a resident yet. It and its node must last until it is removed.
  void add(Resident resident);
  void remove(const Pod& pod);
  void set_nodes(std::vector<const Node*> all);
  // The residents of a node that changes are for the caller to remove and add.
  void replace_node(const Node& before, const Node& after);
  // To be called when a namespace's labels change.
  void forget_answers() const;

 private:
  using Label = std::pair<std::string, std::string>;

  struct Place {
    std::size_t in_residents = 0;
    std::size_t in_residents_with_terms = 0;
  };
  using Answers = std::map<Question, std::shared_ptr<Census>>;
  // The residents that have one label, and the answers in which no others can count.
  struct Group {
    std::unordered_map<const Pod*, const Node*> members;
    std::vector<const Answers::value_type*> answers;
  };
  using Groups = std::unordered_map<std::string, Group>;  // By the value of one key.

  struct HeldTerm {
    std::shared_ptr<Census> census;
    std::int64_t holders = 0;
  };

  const Resident* find(const Pod& pod) const;
  bool counts(const Question& question, const Resident& resident) const;
  Group* smallest_group(const Question& question) const;
  void tell_answers(const Resident& resident, int change);
  void tell_terms(const Resident& resident, int change);

  std::unordered_map<std::string_view, Place> places_;  // By UID.
  std::unordered_set<std::string> node_names_;
  // By a label that every pod which the term selects must have, or by an empty one.
  std::map<Label, std::map<PodTerm, HeldTerm>> terms_;

  mutable Answers answers_;
  mutable std::vector<const Answers::value_type*> answers_of_no_group_;
  mutable std::map<std::string, Groups> groups_;  // For the keys that questions have named.
  mutable std::map<std::pair<std::string, NodeRules>, std::int64_t> domains_;
};

}  // namespace minion::scheduler
