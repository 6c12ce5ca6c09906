#include "harness.h"

namespace minion::scheduler {
namespace {

// Pods come and go at random. The cluster's cached counts must equal a count from scratch.
class ChangingCluster : public testing::Test {
 protected:
  ChangingCluster() {
    for (int i = 0; i < 6; ++i) {
      Node& node = nodes_.emplace_back(Node{{.name = std::to_string(i)}});
      if (i > 0) node.meta.labels["zone"] = std::to_string(i % 3);
      if (i == 1) node.taints = {{"team", "red", "NoSchedule"}};
    }
    for (int i = 0; i < 40; ++i) {
      Pod& pod = pods_.emplace_back();
      pod.meta = {.ns = any("ab"), .name = std::to_string(i)};
      pod.meta.uid = kube::Uid(pod.meta.name);
      pod.meta.labels = {{"app", any("xyz")}, {any("st"), "1"}};
      if (random_.below(5) == 0) pod.meta.deletion_time = WallTime();
      for (auto left = random_.below(3); left > 0; --left) pod.pod_terms.push_back(any_term());
    }
    std::vector<const Node*> ours;
    for (std::size_t i = 0; i < 5; ++i) ours.push_back(&nodes_[i]);
    cluster_.set_nodes(ours);
  }

  std::string any(std::string_view letters) { return {letters[random_.below(letters.size())]}; }

  PodTerm any_term() {
    const std::vector<std::string> selectors = {"app=x", "app=y,s=1", "app in (x,y)", "!s", ""};
    return {.topology_key = "zone",
            .pods = parse_selector(selectors[random_.below(selectors.size())]).value(),
            .namespaces = {any("ab")}};
  }

  void move_a_pod() {
    const Pod* pod = &pods_[random_.below(pods_.size())];
    if (where_.erase(pod) > 0) return cluster_.remove(*pod);
    where_[pod] = &nodes_[random_.below(nodes_.size())];
    cluster_.add({pod, where_[pod]});
  }

  template <class Count>
  std::int64_t others_beside(const Node& node, const Pod& incoming, Count count) const {
    std::int64_t sum = 0;
    for (const auto& [pod, home] : where_) {
      const std::string zone = home->meta.label("zone");
      if (pod != &incoming && !zone.empty() && zone == node.meta.label("zone")) {
        sum += count(*pod, *home);
      }
    }
    return sum;
  }

  Random random_{7};
  std::vector<Node> nodes_;
  std::vector<Pod> pods_;
  std::map<const Pod*, const Node*> where_;
  Cluster cluster_;
};

TEST_F(ChangingCluster, KeepsItsCachedCountsRight) {
  for (int step = 0; step < 1000; ++step) {
    move_a_pod();
    const Pod& incoming = pods_[random_.below(pods_.size())];
    PodQuery query{"zone", {any_term()}, random_.below(2) == 0};
    if (random_.below(2) == 0) query.nodes.emplace();
    const auto matches = [&](const Pod& pod, const Node& home) {
      return cluster_.selects(query.terms[0], pod) &&
             (query.counts_terminating || !pod.terminating()) &&
             (!query.nodes || (&home != &nodes_[1] && &home != &nodes_[5]));
    };
    const TopologyCountsPointer counts = cluster_.count(query, incoming);
    std::map<std::string, std::int64_t> by_zone;
    for (const Node& node : nodes_) {
      const std::int64_t expected = others_beside(node, incoming, matches);
      ASSERT_EQ(counts->at(node), expected) << "step " << step;
      if (expected > 0) by_zone[node.meta.label("zone")] = expected;
    }
    ASSERT_EQ(counts->domains(), std::ssize(by_zone));
    std::multiset<std::int64_t> sizes;
    for (const auto& [zone, pods] : by_zone) sizes.insert(pods);
    ASSERT_EQ(counts->fewest(), sizes.empty() ? 0 : *sizes.begin());
    ASSERT_EQ(counts->most(), sizes.empty() ? 0 : *sizes.rbegin());
  }
}

TEST_F(ChangingCluster, KnowsWhoseTermsSelectAPod) {
  for (int step = 0; step < 1000; ++step) {
    move_a_pod();
    const Pod& incoming = pods_[random_.below(pods_.size())];
    const Node& node = nodes_[random_.below(nodes_.size())];
    std::int64_t found = 0;
    for (const auto& [term, counts] : cluster_.terms_that_select(incoming))
      found += counts->at(node);
    ASSERT_EQ(found, others_beside(node, incoming, [&](const Pod& pod, const Node& /*home*/) {
                return std::count_if(
                    pod.pod_terms.begin(), pod.pod_terms.end(),
                    [&](const PodTerm& term) { return cluster_.selects(term, incoming); });
              }));
    ASSERT_EQ(cluster_.pods.size(), where_.size());
    for (const auto& [pod, home] : cluster_.pods_with_affinity) ASSERT_EQ(where_.at(pod), home);
  }
}

}  // namespace
}  // namespace minion::scheduler
