// The proxy's side of common/contract/node_ports.h.
#pragma once

#include "common/base/loop.h"
#include "proxy/borrowed_ports.h"
#include "proxy/data_plane.h"

namespace minion::proxy {

class PortBorrower {
 public:
  // `plane` must outlive it. `sync_soon` asks for a call of filter().
  PortBorrower(Loop& loop, std::string root_dir, DataPlane& plane, Callback sync_soon);

  // Call it before an update goes to the data plane.
  void filter(Model::Update& update, const Model& model, const Host& host);

  bool serves(Port port) const { return ports_.claims().served.contains(port); }
  std::vector<Model::Notice> notices(std::size_t most) const { return ports_.notices(most); }
  const std::string& problem() const { return warning_.problem(); }

 private:
  void poll();
  void publish(contract::Ports served);

  std::string root_dir_;
  DataPlane& plane_;
  Callback sync_soon_;
  BorrowedPorts ports_;
  contract::Ports granted_;
  contract::NodePortClaims published_;
  TimePoint next_renewal_ = TimePoint::min();
  log::ThrottledWarning warning_{"asking for node ports"};
  Timer next_poll_;
};

}  // namespace minion::proxy
