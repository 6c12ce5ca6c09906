// The part of the proxy that runs once it holds the host's lock. It feeds the API server's objects
// to the model, and the model's routes to a data plane.
#pragma once

#include <memory>

#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "proxy/data_plane.h"
#include "proxy/health_server.h"
#include "proxy/model.h"
#include "proxy/port_borrower.h"
#include "proxy/proxy.h"
#include "proxy/zone_watch.h"

namespace minion::proxy {

class Proxier {
 public:
  Proxier(Loop& loop, const Options& options, kube::Config config,
          std::unique_ptr<DataPlane> plane);

  bool serving() const { return plane_->serving(); }
  std::vector<std::string> problems() const;
  std::size_t service_count() const { return model_.service_count(); }
  const http::Credentials& credentials() const { return client_.credentials(); }
  std::size_t route_changes() const { return route_changes_; }
  std::vector<contract::ServiceReport> list_services() const;

 private:
  void find_host();
  void follow_zone_if_needed();
  void find_pod_bridges();
  void sync_soon();
  void sync();
  void publish(const Model::Notice& notice);

  const Options& options_;
  Host host_;
  bool has_seen_hints_ = false;
  std::size_t route_changes_ = 0;
  Model model_;
  std::unique_ptr<DataPlane> plane_;
  HealthServer health_;
  std::optional<PortBorrower> borrower_;  // Only under Mesos.
  kube::Client client_;
  kube::EventRecorder events_;
  kube::Informer<Service> services_;
  kube::Informer<Slice> slices_;
  std::optional<ZoneWatch> zone_;
  log::ThrottledWarning host_warning_{"finding this node's address"};
  Timer host_timer_;
  Timer bridge_timer_;
  Timer sync_timer_;
  TimePoint next_sync_at_;
};

}  // namespace minion::proxy
