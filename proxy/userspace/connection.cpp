#include "proxy/userspace/connection.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/net/sockets.h"

namespace minion::proxy {
namespace {

// Each leaves time for a lost SYN to be sent again.
constexpr Duration kConnectTimeout = 2s;
constexpr Duration kLastConnectTimeout = 30s;

constexpr Duration kOpenIdleTimeout = 24h;
constexpr int kKeepAliveSeconds = 60;

void set_reset_on_close(const Fd& socket, bool reset) {
  const linger option{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

bool is_moving(const Pump& pump) {
  return pump.state() == Pump::State::kWantsSource ||
         pump.state() == Pump::State::kWantsDestination;
}

}  // namespace

void set_relay_options(const Fd& socket) {
  set_reset_on_close(socket, true);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, kSocketBuffer);
}

Connection::Connection(Loop& loop, Poller& poller, PipePool& pipes, Setup setup)
    : poller_(poller),
      setup_(std::move(setup)),
      client_(poller, std::move(setup_.client)),
      to_backend_(pipes),
      to_client_(pipes),
      timer_(loop) {
  try_next_backend();
}

void Connection::try_next_backend() {
  while (attempts_ < setup_.backends.size()) {
    // Closing the last attempt's socket frees the descriptor for this one.
    backend_.reset();
    Fd socket = setup_.upstream ? std::move(setup_.upstream) : open_socket(Protocol::kTcp);
    if (!socket) break;
    set_relay_options(socket);
    backend_.emplace(poller_, std::move(socket));
    if (!begin_connect(backend_->fd, setup_.backends[attempts_++])) continue;
    if (!backend_->watch.on_ready(nullptr, [this] { finish_connecting(); })) break;
    timer_.after(attempts_ < setup_.backends.size() ? kConnectTimeout : kLastConnectTimeout,
                 [this] { try_next_backend(); });
    return;
  }
  backend_.reset();
  timer_.after(0s, [this] { end(); });
}

void Connection::finish_connecting() {
  sockaddr_in peer{};
  socklen_t size = sizeof peer;
  if (getpeername(backend_->fd.get(), reinterpret_cast<sockaddr*>(&peer), &size) != 0) {
    return try_next_backend();
  }
  setup_.on_connected(from_sockaddr(peer));
  if (!update_watches()) return end();
  last_active_ = Clock::now();
  watch_idleness();
  // Most clients have already sent their first bytes.
  run(to_backend_, client_, *backend_);
}

void Connection::run(Pump& pump, Side& source, Side& destination) {
  const Pump::State before = pump.state();
  pump.step(source.fd, destination.fd);
  last_active_ = Clock::now();
  // A peer that accepts no more bytes may still have sent some, so only a failed source ends the
  // connection at once.
  if (pump.state() == Pump::State::kSourceFailed) return end();
  if (!is_moving(to_backend_) && !is_moving(to_client_)) return end();
  if (pump.state() == before) return;
  if (!update_watches()) return end();
  if (!is_moving(to_backend_) || !is_moving(to_client_)) watch_idleness();
}

bool Connection::update_watches() {
  const Callback up = [this] { run(to_backend_, client_, *backend_); };
  const Callback down = [this] { run(to_client_, *backend_, client_); };
  const auto watch = [](Side& side, const Pump& from, const Callback& read, const Pump& to,
                        const Callback& write) {
    return side.watch.on_ready(from.state() == Pump::State::kWantsSource ? read : nullptr,
                               to.state() == Pump::State::kWantsDestination ? write : nullptr);
  };
  return watch(client_, to_backend_, up, to_client_, down) &&
         watch(*backend_, to_client_, down, to_backend_, up);
}

// A half-closed connection gets the shorter timeout, because a peer that has gone looks like one
// that waits for an answer until something is sent to it. A peer that is only slow to read keeps
// the longer timeout.
Duration Connection::idle_timeout() const {
  const auto silent_after = [](const Pump& done, const Pump& other) {
    return !is_moving(done) && other.state() == Pump::State::kWantsSource;
  };
  return silent_after(to_backend_, to_client_) || silent_after(to_client_, to_backend_)
             ? setup_.half_closed_timeout
             : kOpenIdleTimeout;
}

void Connection::watch_idleness() {
  timer_.at(last_active_ + idle_timeout(), [this] {
    if (Clock::now() >= last_active_ + idle_timeout()) return end();
    watch_idleness();
  });
}

void Connection::end() {
  // A reset would discard what the kernel has yet to deliver.
  if (to_backend_.state() == Pump::State::kEnded && to_client_.state() == Pump::State::kEnded) {
    set_reset_on_close(client_.fd, false);
    set_reset_on_close(backend_->fd, false);
  }
  std::exchange(setup_.on_ended, nullptr)();
}

}  // namespace minion::proxy
