// What one host's executor talks to over HTTP. Each joins a fake server to the cluster's model.
#pragma once

#include "cluster.h"
#include "test/fakes/agent.h"
#include "test/fakes/api_server.h"

namespace minion::simulation {

// Shows the host's own pods and Node, and passes the executor's writes on to the promises.
class ApiEndpoint final : public fakes::ApiServer {
 public:
  ApiEndpoint(Cluster& cluster, const Host& host);

  void delete_pod(const std::string& name, std::chrono::seconds grace) override;

 private:
  void show_pod(const std::string& name, const PodPointer& pod);
  void show_node(const std::string& name, const NodePointer& node);

  void set_pod_status(const std::string& name, const kube::PodStatus& status) override;
  void record_event(std::string_view body) override;

  bool is_reachable() override;
  Duration latency() override { return cluster_.world.latency(); }
  bool loses_request() override { return cluster_.world.strikes(Fault::kLostRequest, 15); }
  bool loses_reply() override { return cluster_.world.strikes(Fault::kLostAnswer, 15); }

  Cluster& cluster_;
  const Host& host_;
};

// The executor API of whichever agent runs on the host. The agent's model adds the delays.
class AgentEndpoint final : public fakes::AgentApi {
 public:
  AgentEndpoint(World& world, const Host& host) : AgentApi(world), host_(host) {}

 private:
  void on_subscribe(const std::set<mesos::TaskId>& tasks,
                    const std::vector<mesos::TaskStatus>& unacknowledged) override;
  void on_update(const mesos::TaskStatus& update) override;
  void on_message(std::string data) override;
  void on_unsubscribe() override;
  bool is_reachable() override;

  const Host& host_;
};

}  // namespace minion::simulation
