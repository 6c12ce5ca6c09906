// The calls and events of Mesos's v1 scheduler API, as plain values.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/base/time.h"
#include "common/mesos/resources.h"
#include "common/mesos/task_status.h"

namespace minion::mesos {

// Always checkpointing, partition-aware and multi-role, with refined reservations.
struct FrameworkInfo {
  FrameworkId id;  // Empty for a new one.
  std::string name;
  std::string user;
  std::string principal;
  Roles roles;
  Duration failover_timeout = 0s;
  std::string webui_url;
};

struct Offer {
  OfferId id;
  AgentId agent;
  std::string role;
  Resources resources;
  std::vector<ExecutorId> executors;  // This framework's, on that agent.
};

// Every launch on a running executor must repeat all of this exactly.
struct Executor {
  ExecutorId id;
  // The ExecutorInfo without its framework and resources. It stays in Mesos's form, since it may
  // come from another release and hold fields that this one does not know.
  std::shared_ptr<const Json> info;
  Resources resources;
};

namespace call {

struct TaskInfo {
  TaskId id;
  std::string name;
  Resources resources;
  bool unlimited = false;  // Its limits of CPU and memory are infinite. Otherwise it has none set.
  std::string data;
};

struct Accept {
  AgentId agent;
  std::vector<OfferId> offers;
  Executor executor;
  std::vector<TaskInfo> tasks;
  Duration refuse_for = 0s;  // Applies to the resources that the tasks leave unused.
};
struct Decline {
  std::vector<OfferId> offers;
  Duration refuse_for = 0s;
};
struct Revive {};
struct Suppress {};
struct Kill {
  TaskId task;
  AgentId agent;
};
struct Acknowledge {
  TaskId task;
  AgentId agent;
  std::string uuid;
};
struct Reconcile {
  std::vector<std::pair<TaskId, AgentId>> tasks;  // Empty asks about all that the master knows.
};
struct Shutdown {
  ExecutorId executor;
  AgentId agent;
};
struct Message {
  AgentId agent;
  ExecutorId executor;
  std::string data;
};

}  // namespace call

using SchedulerCall =
    std::variant<call::Accept, call::Decline, call::Revive, call::Suppress, call::Kill,
                 call::Acknowledge, call::Reconcile, call::Shutdown, call::Message>;

// The subscription begins with every role suppressed.
Json encode_subscription(const FrameworkInfo& framework);
Json encode_scheduler_call(const FrameworkId& framework, const SchedulerCall& call);

namespace event {

struct Subscribed {
  FrameworkId framework;
};
struct Offers {
  std::vector<Offer> offers;
};
struct Rescind {
  OfferId offer;
};
struct Update {
  TaskStatus status;
};
struct Failure {
  AgentId agent;
  ExecutorId executor;  // Empty when the agent itself is lost.
  int wait_status = 0;  // The executor's, or zero if it is not known.
};
using Message = call::Message;
struct Error {
  std::string message;
};
struct Other {};  // A heartbeat, or anything else that asks nothing of us.

}  // namespace event

using SchedulerEvent = std::variant<event::Other, event::Subscribed, event::Offers, event::Rescind,
                                    event::Update, event::Failure, event::Message, event::Error>;

SchedulerEvent decode_scheduler_event(JsonView json);

}  // namespace minion::mesos
