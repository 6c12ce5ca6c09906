// Takes a request of the node's API through authentication, authorization and the request limiter,
// to the handler of its route.
#pragma once

#include "common/kube/access.h"
#include "executor/server/handlers.h"

namespace minion::executor::server {

class Dispatcher {
 public:
  // How long a client has to take a refusal, and then again to close the connection.
  static constexpr Duration kTimeToLeave = 5s;

  // The references must outlive it, and it must outlive the tasks that it gives.
  Dispatcher(const Options& options, std::string node_name, kube::Client& api, Runtime& runtime,
             ListPods pods, FindPodDirectory pod_directory, stats::Collector& stats);

  // The request must have come over TLS.
  Task<> serve(http::Exchange& exchange);

 private:
  // Sets `permit` once the request has its slots.
  Task<http::OrRefusal<>> answer(http::Exchange& exchange, RequestLimiter::Permit& permit);
  Task<http::OrRefusal<>> authorize(kube::User user, Permission permission);
  Task<http::OrRefusal<>> call_handler(http::Exchange& exchange, const RoutedRequest& request);
  std::set<RequestLimiter::Owner> unfinished_pods() const;

  const Options& options_;
  kube::Access access_;
  RequestLimiter limiter_;
  HandlerContext context_;
};

}  // namespace minion::executor::server
