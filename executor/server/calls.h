// What a request asks for, and what permission that takes. No I/O.
//
// An error is an http::refusal(), which is the reply.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/docker/streams.h"
#include "common/http/server.h"

namespace minion::executor::server {

using http::refusal;

enum class Route {
  kHealth,
  kPods,
  kOwnMetrics,
  kMetrics,
  kSummary,
  kLogs,
  kExec,
  kAttach,
  kPortForward
};

struct Target {
  std::string pod_namespace;
  std::string pod;
  std::string uid;  // Mostly left out.
  std::string container;
};

struct Call {
  Route route = Route::kHealth;
  Target target;
  http::Query query;
};

Result<Call> parse_call(const http::ServerRequest& request);

// On this Node. Any one of the subresources is enough.
struct Permission {
  std::string verb;
  std::vector<std::string> subresources;
};

Permission permission_for(Route route);

struct LogOptions {
  docker::LogQuery query;
  bool previous = false;
  std::optional<std::int64_t> limit_bytes;
};

Result<LogOptions> parse_log_options(const Call& call, WallTime now);

// For exec and attach.
struct TerminalOptions {
  std::vector<std::string> command;
  bool input = false;
  bool output = false;
  bool errors = false;
  bool tty = false;
};

Result<TerminalOptions> parse_terminal_options(const Call& call);

// Checks that the request upgrades to SPDY, and chooses what is spoken over it.
Result<std::string> choose_protocol(Route route, const http::Headers& headers);

}  // namespace minion::executor::server
