// The userspace data plane. It listens on the Services' own addresses, and relays.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "common/base/log.h"
#include "proxy/data_plane.h"
#include "proxy/userspace/connection.h"
#include "proxy/userspace/local_clients.h"
#include "proxy/userspace/local_routes.h"
#include "proxy/userspace/udp_relay.h"

namespace minion::proxy {

class UserspacePlane : public DataPlane {
 public:
  UserspacePlane(Loop& loop, Duration idle_timeout);
  // Removes the routes, which lead nowhere without it.
  ~UserspacePlane() override;

  void apply(RouteChanges changes) override;
  void set_pod_bridges(PodBridges bridges) override {
    local_clients_.set_bridges(std::move(bridges));
  }
  bool serving() const override { return serving_; }
  std::vector<std::string> problems() const override;

 private:
  struct Listener {
    Listener(Loop& loop, Fd bound) : socket(std::move(bound)), watch(loop, socket.get()) {}

    Fd socket;
    FdWatch watch;
  };

  void update(const Frontend& frontend);
  void close_listener(const Frontend& frontend);
  void watch_listener(const Frontend& frontend, Listener& listener);
  void write_routes();
  void repair();

  bool accept_client(const Frontend& frontend, Listener& listener);
  void pause_listener(const Frontend& frontend, Listener& listener, std::string_view cause);
  void receive_datagram(const Frontend& frontend, const Listener& listener);
  Caller identify(const Frontend& frontend, const Arrival& arrival);

  Loop& loop_;
  const Duration idle_timeout_;
  bool serving_ = false;
  Balancer balancer_;
  LocalClients local_clients_;
  std::map<Frontend, FrontendKind> frontends_;
  std::map<Frontend, Listener> listeners_;
  std::map<Frontend, std::string> unbound_;  // With the reason.
  std::set<Frontend> paused_;
  bool routes_stale_ = true;

  Poller poller_;
  PipePool pipes_;
  Fd upstream_;  // For the next client.
  std::list<std::optional<Connection>> connections_;
  UdpRelay udp_;

  log::ThrottledWarning bind_warning_{"listening on the Services' addresses"};
  log::ThrottledWarning route_warning_{"routing the Services' addresses"};
  log::ThrottledWarning load_warning_{"accepting connections"};
  Timer repair_timer_;
  Timer resume_timer_;
};

}  // namespace minion::proxy
