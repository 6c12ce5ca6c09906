// What Minion reads from Mesos's v1 operator API.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/mesos/scheduler_api.h"

namespace minion::mesos {

struct Agent {
  AgentId id;
  std::string hostname;
  std::string ip;
  int port = 0;
  std::string version;
  bool connected = false;
  bool deactivated = false;  // By an operator, or for draining.
  bool draining = false;     // Or drained, and not yet reactivated.
  bool has_task_limits = false;
  StringMap attributes;  // A range or a set has an empty value.
  std::string region;
  std::string zone;
  Resources resources;
  Resources allocated;  // To the tasks and executors of every framework.

  bool operator==(const Agent&) const = default;
};

// A time at which a machine is to be down. It is named by its host name, its IP address, or both.
struct MaintenanceWindow {
  std::string hostname;
  std::string ip;
  WallTime start;
  std::optional<Duration> duration;
};

struct FrameworkState {
  bool connected = false;  // A scheduler is subscribed.
  std::size_t tasks = 0;
};

using AgentExecutors = std::multimap<AgentId, Executor>;

// An item of `agents`, in the answer to GET_AGENTS.
Agent decode_registered_agent(JsonView json);
// An item of `recovered_agents`, which a restarted master still waits for. It is not connected.
Agent decode_agent_info(JsonView info);

// The master repeats an ExecutorInfo, with all its data, for each agent. This gives equal ones one
// copy, for as long as any of them is in use.
class ExecutorDecoder {
 public:
  Executor decode(JsonView info);

 private:
  std::vector<std::weak_ptr<const Json>> infos_;
};

std::vector<MaintenanceWindow> decode_maintenance_windows(JsonView response);

}  // namespace minion::mesos
