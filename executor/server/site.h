// What the routes have to work with.
#pragma once

#include <functional>

#include "executor/runtime/runtime.h"
#include "executor/server/exchange.h"
#include "executor/server/seats.h"
#include "executor/server/targets.h"

namespace minion::executor::server {

struct Site {
  Loop& loop;
  Runtime& runtime;
  std::string node_name;
  std::function<std::vector<NodePod>()> pods;
  Seats seats;
};

// Each serves a call that has been authorized. An error is the reply, unless one has been begun.
Task<Result<>> serve_logs(Site& site, Exchange& exchange, const Call& call);
Task<Result<>> serve_terminal(Site& site, Exchange& exchange, const Call& call,
                              std::string protocol);
Task<Result<>> serve_port_forward(Site& site, Exchange& exchange, const Call& call,
                                  std::string protocol);

}  // namespace minion::executor::server
