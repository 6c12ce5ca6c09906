// The messages of the agent's v1 executor API, and the environment that an executor starts with.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/time.h"
#include "common/base/units.h"
#include "common/mesos/resources.h"
#include "common/mesos/task_status.h"

namespace minion::mesos {

struct ExecutorEnvironment {
  std::string agent_endpoint;  // "HOST:PORT"
  FrameworkId framework;
  ExecutorId executor;
  Duration shutdown_grace = 5s;
  // How long an agent may be away. Without checkpointing it never comes back for its executors.
  std::optional<Duration> recovery_timeout;
  Duration longest_retry_gap = 2s;

  std::string token;  // A secret, from an agent that authenticates its executors.
  // From the variables that Mesos's own executors read, which an operator has to pass on.
  bool tls = false;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

// `variable` gives a variable's value, or nothing.
Result<ExecutorEnvironment> read_executor_environment(
    const std::function<std::string(const std::string& name)>& variable);

// Mesos's spelling: "5secs", "1.5mins".
Result<Duration> parse_mesos_duration(std::string_view text);

struct LaunchedTask {
  TaskId id;
  std::string name;
  AgentId agent;
  std::string data;
  Amounts resources;
};

namespace to_executor {
struct Ignored {};
struct Subscribed {
  std::string executor_data;
  std::string agent_ports;  // All that the agent gives to tasks: "80, 31000-32000".
  std::string agent_hostname;
  Amounts agent_resources;
  Amounts executor_resources;
};
struct Launch {
  LaunchedTask task;
};
struct Kill {
  TaskId task;
  std::optional<Duration> grace;
};
struct Acknowledged {
  TaskId task;
  std::string uuid;
};
struct Message {
  std::string data;
};
struct Shutdown {};
struct Error {
  std::string message;
};
using Event =
    std::variant<Ignored, Subscribed, Launch, Kill, Acknowledged, Message, Shutdown, Error>;
}  // namespace to_executor

to_executor::Event decode_executor_event(JsonView event);

// The agent drops each staging task that is not among `tasks`.
Json executor_subscribe_call(const ExecutorEnvironment& self,
                             const std::vector<LaunchedTask>& tasks,
                             const std::vector<TaskStatus>& updates);
Json executor_update_call(const ExecutorEnvironment& self, const TaskStatus& update);
Json executor_message_call(const ExecutorEnvironment& self, std::string_view data);

}  // namespace minion::mesos
