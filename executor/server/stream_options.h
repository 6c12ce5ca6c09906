// What the query of a log, exec, attach or port-forward asks for. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/runtime/streams.h"
#include "executor/server/routes.h"

namespace minion::executor::server {

struct LogOptions {
  LogQuery query;
  bool previous = false;
  std::optional<std::int64_t> limit_bytes;
};

http::OrRefusal<LogOptions> parse_log_options(const RoutedRequest& request, WallTime now);

// For exec and attach.
struct RemoteCommandOptions {
  std::vector<std::string> command;
  bool input = false;
  bool output = false;
  bool errors = false;
  bool tty = false;
};

http::OrRefusal<RemoteCommandOptions> parse_remote_command_options(const RoutedRequest& request);

// For a port-forward over WebSocket. Over SPDY each stream names its own port.
http::OrRefusal<std::vector<int>> parse_forwarded_ports(const RoutedRequest& request);

}  // namespace minion::executor::server
