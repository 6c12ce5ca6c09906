#include "proxy/userspace/udp_relay.h"

#include <sys/socket.h>

#include <cerrno>

#include "common/net/sockets.h"
#include "proxy/descriptors.h"

namespace minion::proxy {
namespace {

constexpr std::size_t kMostFlows = 2048;

}  // namespace

void UdpRelay::forward(const Fd& listener, const Caller& caller, Port port,
                       std::string_view datagram) {
  const Key key(caller.frontend, {caller.ip, port});
  const auto known = by_key_.find(key);
  const auto flow = known != by_key_.end() ? known->second : open(listener, caller, key);
  if (flow == flows_.end()) return;
  touch(flow);
  if (send(flow->socket.get(), datagram.data(), datagram.size(), 0) < 0 && errno != EAGAIN) {
    drop(flow);
  }
}

UdpRelay::Flows::iterator UdpRelay::open(const Fd& listener, const Caller& caller, const Key& key) {
  const std::vector<Address> backends = balancer_.pick(caller, Clock::now());
  if (backends.empty()) return flows_.end();
  // When there is no room, the flow that has been idle longest is dropped. It is probably over,
  // since a resolver uses a socket for only one query.
  Fd socket = unless_reserved(open_socket(Protocol::kUdp));
  if ((!socket || flows_.size() == kMostFlows) && !flows_.empty()) drop(flows_.begin());
  if (!socket) socket = unless_reserved(open_socket(Protocol::kUdp));
  if (!socket || !begin_connect(socket, backends.front())) return flows_.end();

  const auto flow = flows_.emplace(flows_.end(), loop_, std::move(socket));
  flow->key = key;
  flow->caller = caller;
  flow->backend = backends.front();
  flow->watch.on_readable([this, &listener, flow] { answer(listener, flow); });
  by_key_.emplace(key, flow);
  balancer_.remember(caller, flow->backend, Clock::now());
  if (!timer_.pending()) timer_.after(idle_timeout_, [this] { drop_idle(); });
  return flow;
}

void UdpRelay::answer(const Fd& listener, Flows::iterator flow) {
  DatagramBuffer buffer;
  const ssize_t size = recv(flow->socket.get(), buffer.data(), buffer.size(), 0);
  if (size < 0) {
    // The backend has refused, so the client's next datagram picks again.
    if (errno != EAGAIN) drop(flow);
    return;
  }
  touch(flow);
  const sockaddr_in client = to_sockaddr(flow->key.second);
  sendto(listener.get(), buffer.data(), static_cast<std::size_t>(size), 0,
         reinterpret_cast<const sockaddr*>(&client), sizeof client);
}

void UdpRelay::touch(Flows::iterator flow) {
  flow->last_active = Clock::now();
  flows_.splice(flows_.end(), flows_, flow);
}

void UdpRelay::drop(Flows::iterator flow) {
  by_key_.erase(flow->key);
  flows_.erase(flow);
}

void UdpRelay::drop_if(const Frontend& frontend, const std::function<bool(const Flow&)>& unwanted) {
  auto next = by_key_.lower_bound({frontend, {}});
  while (next != by_key_.end() && next->first.first == frontend) {
    const auto flow = (next++)->second;
    if (unwanted(*flow)) drop(flow);
  }
}

void UdpRelay::drop_stale(const Frontend& frontend) {
  drop_if(frontend,
          [this](const Flow& flow) { return !balancer_.may_use(flow.caller, flow.backend); });
}

void UdpRelay::drop_all(const Frontend& frontend) {
  drop_if(frontend, [](const Flow& /*flow*/) { return true; });
}

void UdpRelay::drop_idle() {
  while (!flows_.empty()) {
    const TimePoint deadline = flows_.front().last_active + idle_timeout_;
    if (Clock::now() < deadline) return timer_.at(deadline, [this] { drop_idle(); });
    drop(flows_.begin());
  }
}

}  // namespace minion::proxy
