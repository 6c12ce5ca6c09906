// A container's probes and life cycle hooks.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/time.h"

namespace minion::kube {

struct ExecAction {
  std::vector<std::string> command;
};
struct TcpAction {
  std::string host;  // Empty for the pod's address.
  std::string port;  // A number, or the name of one of the container's ports.
};
struct HttpAction {
  TcpAction target;
  bool tls = false;
  std::string path;
  std::vector<std::pair<std::string, std::string>> headers;
};
struct GrpcAction {
  TcpAction target;
  std::string service;
};
struct SleepAction {
  std::chrono::seconds duration{};
};
using Action = std::variant<ExecAction, TcpAction, HttpAction, GrpcAction, SleepAction>;

struct Probe {
  Action action;
  std::chrono::seconds initial_delay{};
  std::chrono::seconds timeout{};
  std::chrono::seconds period{};
  int successes_needed = 0;
  int failures_needed = 0;
  std::optional<std::chrono::seconds> termination_grace;
};

// All of a container's probes and hooks.
struct Checks {
  std::optional<Probe> startup;
  std::optional<Probe> liveness;
  std::optional<Probe> readiness;
  std::optional<Action> post_start;
  std::optional<Action> pre_stop;

  bool any() const { return startup || liveness || readiness || post_start || pre_stop; }
};

class Fields;
Checks decode_checks(Fields& container);

// Kubernetes takes any 64-bit count of seconds, which would overflow a clock.
std::chrono::seconds decode_seconds(std::int64_t count);

}  // namespace minion::kube
