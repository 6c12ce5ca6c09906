#include "proxy/userspace/plane.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "common/base/descriptor_limit.h"
#include "common/net/sockets.h"
#include "proxy/descriptors.h"

namespace minion::proxy {
namespace {

constexpr std::size_t kMostConnections = 4096;
constexpr int kMostAcceptedAtOnce = 16;
constexpr Duration kRepairInterval = 5s;
constexpr Duration kAcceptPause = 100ms;

Result<Fd> open_listener(const Frontend& frontend) {
  const bool is_tcp = frontend.protocol == Protocol::kTcp;
  Fd socket = unless_reserved(open_socket(frontend.protocol));
  if (socket && is_tcp) set_relay_options(socket);
  // Only a transparent socket may answer from an external address, which is not this host's. On a
  // UDP socket SO_REUSEADDR would let two programs share the port.
  if (socket && set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1) &&
      set_option(socket, IPPROTO_IP, IP_PKTINFO, 1) &&
      set_option(socket, SOL_SOCKET, SO_REUSEADDR, is_tcp ? 1 : 0) &&
      bind_to(socket, frontend.address) && (!is_tcp || listen(socket.get(), SOMAXCONN) == 0)) {
    return socket;
  }
  return fail_errno("cannot listen on {}", frontend);
}

}  // namespace

UserspacePlane::UserspacePlane(Loop& loop, Duration idle_timeout)
    : loop_(loop),
      idle_timeout_(idle_timeout),
      poller_(loop),
      udp_(loop, balancer_, idle_timeout),
      repair_timer_(loop),
      resume_timer_(loop) {
  raise_descriptor_limit();
}

UserspacePlane::~UserspacePlane() {
  if (const Result<> removed = set_local_routes({}); !removed) {
    log::warning("{}", removed.error().message);
  }
}

void UserspacePlane::apply(RouteChanges changes) {
  for (auto& [frontend, route] : changes) {
    const ServiceRoute* const before = balancer_.find(frontend);
    if (before == nullptr || !route || before->kind != route->kind) routes_stale_ = true;
    balancer_.set(frontend, std::move(route));
    update(frontend);
  }
  write_routes();
  if (!std::exchange(serving_, true)) repair_timer_.after(kRepairInterval, [this] { repair(); });
}

std::vector<std::string> UserspacePlane::problems() const {
  return active_problems({&bind_warning_, &route_warning_, &load_warning_});
}

void UserspacePlane::update(const Frontend& frontend) {
  const ServiceRoute* const route = balancer_.find(frontend);
  if (unbound_.erase(frontend) > 0) routes_stale_ = true;
  if (route == nullptr) {
    frontends_.erase(frontend);
    return close_listener(frontend);
  }
  frontends_[frontend] = route->kind;
  udp_.drop_stale(frontend);
  if (!listeners_.contains(frontend)) {
    Result<Fd> socket = open_listener(frontend);
    if (!socket) {
      unbound_[frontend] = socket.error().message;
      routes_stale_ = true;
      return;
    }
    watch_listener(frontend,
                   listeners_.try_emplace(frontend, loop_, std::move(*socket)).first->second);
  }
  // At a closed port the kernel refuses clients, but only from an address that is this host's.
  if (route->backends.empty() && route->kind != FrontendKind::kExternalIp) close_listener(frontend);
}

void UserspacePlane::close_listener(const Frontend& frontend) {
  udp_.drop_all(frontend);
  paused_.erase(frontend);
  listeners_.erase(frontend);
}

void UserspacePlane::watch_listener(const Frontend& frontend, Listener& listener) {
  listener.watch.on_readable([this, frontend, &listener] {
    if (frontend.protocol == Protocol::kUdp) return receive_datagram(frontend, listener);
    for (int left = kMostAcceptedAtOnce; left > 0 && accept_client(frontend, listener);) --left;
  });
}

void UserspacePlane::write_routes() {
  if (!std::exchange(routes_stale_, false)) return;
  LocalRoutes wanted;
  for (const auto& [frontend, kind] : frontends_) {
    if (kind == FrontendKind::kClusterIp) wanted.cluster_ips.insert(frontend.address.ip);
    if (kind == FrontendKind::kExternalIp) wanted.external.insert(frontend);
  }
  // An address whose port could not be bound is not routed here, since the program that holds the
  // port would get the Service's clients.
  for (const auto& entry : unbound_) {
    const Frontend& frontend = entry.first;
    wanted.external.erase(frontend);
    if (frontends_.at(frontend) == FrontendKind::kClusterIp) {
      wanted.cluster_ips.erase(frontend.address.ip);
    }
  }
  if (unbound_.empty()) {
    bind_warning_.clear();
  } else {
    bind_warning_.report(
        fmt::format("{}, so its Service is not served here ({} such in all); free the port, or use "
                    "--proxy-mode=nftables",
                    unbound_.begin()->second, unbound_.size()));
  }
  if (const Result<> written = set_local_routes(std::move(wanted)); written) {
    route_warning_.clear();
  } else {
    route_warning_.report(
        fmt::format("{}; the userspace mode needs CAP_NET_ADMIN, and Linux 4.17 or newer",
                    written.error().message));
  }
}

// The proxy is not told when a port comes free or when its routes are flushed, so it checks at
// intervals.
void UserspacePlane::repair() {
  for (const auto& entry : std::exchange(unbound_, {})) update(entry.first);
  routes_stale_ = true;
  write_routes();
  balancer_.forget_expired(Clock::now());
  if (paused_.empty()) load_warning_.clear();
  repair_timer_.after(kRepairInterval, [this] { repair(); });
}

bool UserspacePlane::accept_client(const Frontend& frontend, Listener& listener) {
  const auto pause = [&](std::string_view cause) {
    pause_listener(frontend, listener, cause);
    return false;
  };
  if (connections_.size() == kMostConnections) {
    return pause(fmt::format("{} are open", kMostConnections));
  }
  // No client is accepted unless there is a descriptor for its backend too.
  if (!upstream_) upstream_ = unless_reserved(open_socket(Protocol::kTcp));
  if (!upstream_) return pause(std::strerror(errno));
  sockaddr_in peer{};
  socklen_t size = sizeof peer;
  Fd client(accept4(listener.socket.get(), reinterpret_cast<sockaddr*>(&peer), &size,
                    SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!client && (errno == EAGAIN || errno == ECONNABORTED)) return false;
  if (!client) return pause(std::strerror(errno));

  const Caller caller = identify(frontend, {from_sockaddr(peer), interface_of(client)});
  const auto place = connections_.emplace(connections_.end());
  const auto remember = [this, caller](const Address& backend) {
    balancer_.remember(caller, backend, Clock::now());
  };
  place->emplace(loop_, poller_, pipes_,
                 Connection::Setup{.client = std::move(client),
                                   .upstream = std::move(upstream_),
                                   .backends = balancer_.pick(caller, Clock::now()),
                                   .half_closed_timeout = idle_timeout_,
                                   .on_connected = remember,
                                   .on_ended = [this, place] { connections_.erase(place); }});
  return true;
}

// While a listener is paused, its clients wait in the kernel's accept queue.
void UserspacePlane::pause_listener(const Frontend& frontend, Listener& listener,
                                    std::string_view cause) {
  load_warning_.report(fmt::format(
      "new connections to Services have to wait: {}; use --proxy-mode=nftables, which has no "
      "such limit",
      cause));
  listener.watch.on_readable(nullptr);
  paused_.insert(frontend);
  if (resume_timer_.pending()) return;
  resume_timer_.after(kAcceptPause, [this] {
    for (const Frontend& each : std::exchange(paused_, {})) {
      watch_listener(each, listeners_.at(each));
    }
  });
}

void UserspacePlane::receive_datagram(const Frontend& frontend, const Listener& listener) {
  DatagramBuffer buffer;
  const std::optional<Datagram> datagram = read_datagram(listener.socket, buffer);
  if (!datagram) return;
  udp_.forward(listener.socket, identify(frontend, datagram->arrival),
               datagram->arrival.client.port, datagram->bytes);
}

Caller UserspacePlane::identify(const Frontend& frontend, const Arrival& arrival) {
  const bool may_be_outside = frontends_.at(frontend) != FrontendKind::kClusterIp;
  return {frontend, arrival.client.ip, may_be_outside && !local_clients_.contains(arrival)};
}

}  // namespace minion::proxy
