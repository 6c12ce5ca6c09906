// One minion, as `minion status` and `minion metrics` show it. docs/debugging.md has the JSON form.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/contract/report.h"
#include "minion/supervisor/supervision.h"

namespace minion::status {

// Members may be added without changing it.
constexpr int kFormatVersion = 1;

struct LastExit {
  int code = 0;
  int signal = 0;  // Zero for none.
  std::string reason;
  std::string message;
  WallTime time;
};

// A child of the supervisor.
struct Process {
  supervisor::Role role = supervisor::Role::kExecutor;
  pid_t pid = 0;  // Zero while it is down.
  supervisor::State state = supervisor::State::kWaiting;
  int restarts = 0;
  std::optional<std::chrono::seconds> uptime;
  std::optional<LastExit> last_exit;
  std::optional<std::chrono::seconds> report_age;
  std::string log;
  Bytes log_dropped;
};

enum class InstanceState { kRunning, kStopping, kUnreachable };
std::string_view to_string(InstanceState state);

struct Instance {
  pid_t pid = 0;  // The supervisor's. Zero if it is not known.
  InstanceState state = InstanceState::kUnreachable;
  std::vector<std::string> problems;

  // An unreachable instance has none of the rest.
  std::string version;
  bool under_mesos = false;
  std::string root_dir;
  std::chrono::seconds uptime{};
  std::vector<Process> processes;
  std::optional<contract::ExecutorReport> executor;
  std::optional<contract::ProxyReport> proxy;

  bool healthy() const { return problems.empty(); }
};

Json encode(const Instance& instance);

// JSON that cannot be understood gives an unreachable instance, with the reason as its problem.
Instance decode_instance(JsonView json);

// The JSON of a minion that could not be asked.
Json describe_unreachable(pid_t pid, std::string_view reason);

}  // namespace minion::status
