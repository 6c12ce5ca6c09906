// Decides which node ports to ask of Mesos, and holds their routes back until they are granted. It
// does no I/O.
#pragma once

#include "common/contract/node_ports.h"
#include "proxy/model.h"

namespace minion::proxy {

// Nothing tells an executor that another task has a port: it is just never offered. One that is
// free comes within a few seconds, even if a request is lost or the cluster is large.
constexpr Duration kLongestWaitForPort = 30s;

class BorrowedPorts {
 public:
  // Call it with each update of the model, and with an empty one when `granted` changes or while
  // is_waiting(). It leaves in the update only routes that may be served, and adds its own notices.
  void filter(Model::Update& update, const Model& model, const Host& host,
              const contract::Ports& granted, TimePoint now);

  // These describe the last filter().
  const contract::NodePortClaims& claims() const { return claims_; }
  bool is_waiting() const { return is_waiting_; }  // For a port that it has not yet reported.
  std::vector<Model::Notice> notices(std::size_t most) const;

 private:
  struct Entry {
    ServiceRoutePointer route;
    bool served = false;
    std::optional<Model::Notice> notice;
  };

  void take_routes(RouteChanges& changes);
  contract::Ports choose_ports(const Model& model, std::size_t most) const;

  std::map<Frontend, Entry> entries_;
  contract::NodePortClaims claims_;
  std::map<int, TimePoint> missing_since_;  // Of the ports that are wanted and not granted.
  bool is_waiting_ = false;
};

}  // namespace minion::proxy
