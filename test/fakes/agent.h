// The executor API of a Mesos agent.
#pragma once

#include <set>
#include <vector>

#include "common/mesos/executor_api.h"
#include "test/fakes/http.h"

namespace minion::fakes {

class AgentApi : public HttpServer {
 public:
  static constexpr const char* kEndpoint = "10.0.0.1:5051";

  using HttpServer::HttpServer;

  // The event is lost unless an executor is subscribed.
  void tell(const mesos::to_executor::Event& event);
  void drop_subscription();

  // Each update that has come, in order, and whether they are acknowledged.
  std::vector<mesos::TaskStatus> updates;
  bool acknowledges = true;
  std::vector<std::string> messages;  // For the scheduler, in order.
  mesos::to_executor::Subscribed subscribed{.agent_resources = {Millicpu(4000), mebibytes(4096)},
                                            .executor_resources = {Millicpu(250), mebibytes(64)}};

 protected:
  // `tasks` and `unacknowledged` are what the executor says that the agent may have lost.
  virtual void on_subscribe(const std::set<mesos::TaskId>& tasks,
                            const std::vector<mesos::TaskStatus>& unacknowledged);
  virtual void on_update(const mesos::TaskStatus& update);
  virtual void on_message(std::string data) { messages.push_back(std::move(data)); }
  virtual void on_unsubscribe() {}

 private:
  void serve(const std::shared_ptr<HttpCall>& call) override;
  void subscribe(const std::shared_ptr<HttpCall>& call, JsonView lists);

  std::shared_ptr<HttpCall> subscription_;
};

}  // namespace minion::fakes
