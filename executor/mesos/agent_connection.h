// The executor's connection to its Mesos agent. What the agent says goes into the task store, and
// the store's updates go to the agent until it has acknowledged them.
#pragma once

#include "common/http/transport.h"
#include "executor/mesos/update_queue.h"

namespace minion::executor {

// The agent is on this host, so its certificate need not name its address.
Result<http::TlsOptions> tls_towards_agent(const mesos::ExecutorEnvironment& self);

class AgentConnection {
 public:
  struct Handlers {
    std::function<void(const mesos::to_executor::Subscribed& subscription)> subscribed;
    Callback tasks_changed;
    std::function<void(const std::string& data)> message;
    std::function<void(std::string_view cause)> shut_down;
  };

  AgentConnection(Loop& loop, mesos::ExecutorEnvironment self,
                  std::unique_ptr<http::Transport> transport, TaskStore& task_store,
                  Handlers handlers);

  const mesos::ExecutorEnvironment& self() const { return self_; }
  bool subscribed() const { return sender_.running(); }
  const std::string& problem() const { return warning_.problem(); }

  // Call it after adding an update to the task store.
  void flush() { unsent_.notify(); }

  // Sends a message to the scheduler. It may be lost, and it replaces any on the same topic that is
  // still on its way.
  enum class Topic { kCertificates, kUsage, kRevision };
  void send_message(Topic topic, std::string_view data);

 private:
  Task<> stay_subscribed();
  Task<Error> subscribe();
  void handle(mesos::to_executor::Event event);
  Task<> send_updates();
  Task<> post(Json call);
  http::Request request(const Json& call, Duration timeout) const;

  Loop& loop_;
  mesos::ExecutorEnvironment self_;
  TaskStore& task_store_;
  UpdateQueue updates_;
  Handlers handlers_;
  std::unique_ptr<http::Transport> http_;
  log::ThrottledWarning warning_{"the connection to the Mesos agent"};
  Wakeup unsent_;
  Job sender_;
  std::map<Topic, Job> messengers_;
  Job subscriber_;
};

}  // namespace minion::executor
