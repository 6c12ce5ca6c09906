// What an executor is with or without Mesos: Docker, static pods, and once it has a name, a
// Kubernetes node with its pods.
#pragma once

#include "executor/report.h"
#include "executor/server/server.h"
#include "network/pod_network.h"

namespace minion::executor {

class Node {
 public:
  // `ledger` is null without Mesos. `surveyed` is called after each look at the pods.
  static Result<std::unique_ptr<Node>> open(Loop& loop, Options options, Ledger* ledger,
                                            Callback surveyed);

  // Before take_identity(). The file holds the key too, and serves unless a flag names another.
  void offer_serving_certificate(const std::string& file);

  // No pod runs before this. It is called once.
  void take_identity(const contract::NodeIdentity& identity, std::optional<kube::Config> api);

  // Stops and removes every pod. What still runs at the deadline is killed.
  void shut_down(WallTime deadline);
  bool is_empty() const;

  void survey_soon();

  const Options& options() const { return options_; }
  const Runtime& runtime() const { return *runtime_; }
  StaticSource& statics() { return statics_; }
  const ApiLink* api() const { return api_.get(); }
  const Roster* roster() const { return roster_.get(); }

  Json report(const AgentLink* agent, std::vector<std::string> other_problems) const;

 private:
  Node(Loop& loop, Options options, Ledger* ledger, Callback surveyed);
  void runtime_changed();
  void survey();
  std::vector<server::NodePod> pods_to_serve() const;

  Loop& loop_;
  Options options_;
  Ledger* ledger_;
  Callback surveyed_;
  std::string name_;
  std::optional<WallTime> shutdown_at_;
  Timer next_survey_;
  std::unique_ptr<Runtime> runtime_;
  StaticSource statics_;
  std::unique_ptr<ApiLink> api_;
  std::unique_ptr<network::PodNetwork> network_;
  std::unique_ptr<Roster> roster_;
  std::unique_ptr<server::Server> server_;
};

}  // namespace minion::executor
