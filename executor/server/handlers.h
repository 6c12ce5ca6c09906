// The handlers of the node's routes. Each serves a request that has been authorized. It gives a
// refusal only if it has sent nothing, and the caller then sends that.
#pragma once

#include <functional>

#include "common/http/exchange.h"
#include "executor/runtime/runtime.h"
#include "executor/server/node_pod.h"
#include "executor/server/options.h"
#include "executor/server/request_limiter.h"
#include "executor/server/routes.h"

namespace minion::executor::stats {
class Collector;
}  // namespace minion::executor::stats

namespace minion::executor::server {

struct HandlerContext {
  Loop& loop;
  Runtime& runtime;
  std::string node_name;
  ListPods pods;
  RequestLimiter& limiter;
  FindPodDirectory pod_directory;
  stats::Collector& stats;
};

// About one pod.
Task<http::OrRefusal<>> serve_logs(const HandlerContext& context, http::Exchange& exchange,
                                   const RoutedRequest& request);
Task<http::OrRefusal<>> serve_exec_or_attach(const HandlerContext& context,
                                             http::Exchange& exchange,
                                             const RoutedRequest& request);
Task<http::OrRefusal<>> serve_port_forward(const HandlerContext& context, http::Exchange& exchange,
                                           const RoutedRequest& request);

// About the whole node.
Task<http::OrRefusal<>> serve_pods(const HandlerContext& context, http::Exchange& exchange);
Task<http::OrRefusal<>> serve_stats(const HandlerContext& context, http::Exchange& exchange,
                                    const RoutedRequest& request);
Task<http::OrRefusal<>> serve_probe_metrics(const HandlerContext& context,
                                            http::Exchange& exchange);
Task<http::OrRefusal<>> serve_minion_metrics(const HandlerContext& context, const Options& options,
                                             http::Exchange& exchange);

// A reply that no browser takes for anything but its content type.
Task<> send_reply(http::Exchange& exchange, http::Reply reply);

// For a failure after the reply has begun, which the client sees only as a reply that is cut short.
void log_broken_reply(const Error& error);

}  // namespace minion::executor::server
