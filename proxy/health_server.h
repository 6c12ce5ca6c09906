// Answers load balancers on the Services' healthCheckNodePorts, in either mode.
//
// There may be thousands of these ports. An http::Server for each would bound only its own
// connections, so this one has a single bound for them all.
#pragma once

#include <map>

#include "common/base/log.h"
#include "common/http/exchange.h"
#include "proxy/route.h"

namespace minion::proxy {

// What kube-proxy answers, to any request.
http::Reply health_reply(const HealthCheck& check, bool proxy_is_healthy);

class HealthServer {
 public:
  HealthServer(Loop& loop, std::function<bool()> proxy_is_healthy);

  // Follows the changes. Each health check among them is then replaced by a withdrawal, which
  // leaves what a data plane is to be told.
  void take_checks(RouteChanges& changes);

  const std::string& problem() const { return bind_warning_.problem(); }

 private:
  struct Listener {
    HealthCheck check;
    Fd socket;  // None while the port cannot be had.
    std::optional<FdWatch> watch;
  };

  void open_missing_listeners();
  void watch(const Frontend& frontend, Listener& listener);
  void accept_clients(const Frontend& frontend, Listener& listener);
  Task<> serve(std::uint64_t id, Fd client, Frontend frontend);
  Task<Result<>> answer(std::uint64_t id, Fd client, Frontend frontend);

  Loop& loop_;
  std::function<bool()> proxy_is_healthy_;
  std::map<Frontend, Listener> listeners_;
  log::ThrottledWarning bind_warning_{"listening for health checks"};
  Timer retry_timer_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Job> connections_;  // The oldest is first.
};

}  // namespace minion::proxy
