#include "proxy/port_borrower.h"

#include <algorithm>

namespace minion::proxy {
namespace {

constexpr Duration kGrantPollInterval = 1s;
// While a port is on its way from Mesos, or back.
constexpr Duration kBusyGrantPollInterval = 200ms;

}  // namespace

PortBorrower::PortBorrower(Loop& loop, std::string root_dir, DataPlane& plane, Callback sync_soon)
    : root_dir_(std::move(root_dir)),
      plane_(plane),
      sync_soon_(std::move(sync_soon)),
      granted_(contract::read_granted_ports(root_dir_)),
      published_(contract::read_node_port_claims(root_dir_)),
      next_poll_(loop) {
  next_poll_.after(0s, [this] { poll(); });
}

void PortBorrower::filter(Model::Update& update, const Model& model, const Host& host) {
  ports_.filter(update, model, host, granted_, Clock::now());
  // A port stays listed until the data plane has withdrawn it.
  contract::Ports served = ports_.claims().served;
  served.insert(published_.served.begin(), published_.served.end());
  publish(std::move(served));
}

void PortBorrower::poll() {
  const contract::Ports before = std::exchange(granted_, contract::read_granted_ports(root_dir_));
  if (granted_ != before || ports_.is_waiting()) sync_soon_();
  // Until the first update has taken effect, an earlier proxy's rules and claims stand.
  if (plane_.settled()) {
    published_ = contract::read_node_port_claims(root_dir_);
    publish(ports_.claims().served);
  }
  if (!published_.served.empty() && std::ranges::includes(granted_, published_.served) &&
      Clock::now() >= next_renewal_) {
    plane_.renew_borrowed_ports();
    next_renewal_ = Clock::now() + kBorrowedPortsLease / 6;
  }
  const bool busy = granted_ != before || ports_.is_waiting() ||
                    (plane_.serving() && published_.served != ports_.claims().served);
  next_poll_.at_next(busy ? kBusyGrantPollInterval : kGrantPollInterval, [this] { poll(); });
}

void PortBorrower::publish(contract::Ports served) {
  contract::NodePortClaims claims{ports_.claims().wanted, std::move(served)};
  if (claims != published_) {
    if (const Result<> written = write_node_port_claims(root_dir_, claims); !written) {
      return warning_.report(
          fmt::format("node ports among Mesos's cannot be asked for: {}", written.error().message));
    }
    published_ = std::move(claims);
  }
  warning_.clear();
}

}  // namespace minion::proxy
