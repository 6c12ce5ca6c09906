// The executor's connection to its Mesos agent. What the agent says goes into the ledger, and the
// ledger's updates go to the agent until it has acknowledged them.
#pragma once

#include "common/http/client.h"
#include "executor/tasks/outbox.h"

namespace minion::executor {

class AgentLink {
 public:
  struct Handlers {
    std::function<void(const mesos::to_executor::Subscribed& welcome)> subscribed;
    Callback tasks_changed;
    std::function<void(std::string_view cause)> shut_down;
  };

  AgentLink(Loop& loop, mesos::ExecutorEnvironment self, Ledger& ledger, Handlers handlers);

  const mesos::ExecutorEnvironment& self() const { return self_; }
  bool subscribed() const { return sender_.running(); }
  const std::string& problem() const { return trouble_.problem(); }

  // Call it after adding an update to the ledger.
  void flush() { unsent_.notify(); }

 private:
  Task<> stay_subscribed();
  Task<Error> subscribe();
  void handle(mesos::to_executor::Event event);
  Task<> send_updates();
  http::Request request(const Json& call, Duration timeout) const;

  Loop& loop_;
  mesos::ExecutorEnvironment self_;
  Ledger& ledger_;
  Outbox outbox_;
  Handlers handlers_;
  http::Client http_;
  log::Trouble trouble_{"the connection to the Mesos agent"};
  Wakeup unsent_;
  Job sender_;
  Job subscriber_;
};

}  // namespace minion::executor
