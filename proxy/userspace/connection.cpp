#include "proxy/userspace/connection.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "proxy/sockets.h"

namespace minion::proxy {
namespace {

// Each leaves time for a lost SYN to be sent again.
constexpr Duration kConnectTimeout = 2s;
constexpr Duration kLastConnectTimeout = 30s;

constexpr Duration kOpenIdleTimeout = 24h;
constexpr int kKeepAliveSeconds = 60;

// Left alone the kernel grows a buffer to megabytes, which are charged to the executor's memory.
constexpr int kSocketBuffer = 65536;

void set_reset_on_close(const Fd& socket, bool reset) {
  const linger option{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

bool is_moving(const Pump& pump) {
  return pump.state() == Pump::State::kWantsSource ||
         pump.state() == Pump::State::kWantsDestination;
}

}  // namespace

Connection::Side::Side(Loop& loop, Fd socket) : fd(std::move(socket)), watch(loop, fd.get()) {
  set_reset_on_close(fd, true);
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  set_option(fd, SOL_SOCKET, SO_RCVBUF, kSocketBuffer);
  set_option(fd, SOL_SOCKET, SO_SNDBUF, kSocketBuffer);
}

Connection::Connection(Loop& loop, PipePool& pipes, Setup setup)
    : loop_(loop),
      setup_(std::move(setup)),
      client_(loop, std::move(setup_.client)),
      upward_(pipes),
      downward_(pipes),
      timer_(loop) {
  try_next_backend();
}

void Connection::try_next_backend() {
  while (attempts_ < setup_.backends.size()) {
    // Closing the last attempt's socket frees the descriptor for this one.
    backend_.reset();
    Fd socket = setup_.upstream ? std::move(setup_.upstream) : open_socket(Protocol::kTcp);
    if (!socket) break;
    backend_.emplace(loop_, std::move(socket));
    if (!begin_connect(backend_->fd, setup_.backends[attempts_++])) continue;
    backend_->watch.on_writable([this] { finish_connecting(); });
    timer_.after(attempts_ < setup_.backends.size() ? kConnectTimeout : kLastConnectTimeout,
                 [this] { try_next_backend(); });
    return;
  }
  backend_.reset();
  timer_.after(0s, [this] { end(); });
}

void Connection::finish_connecting() {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(backend_->fd.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return try_next_backend();
  // A socket is called ready before its connect has begun, and that call may come late.
  sockaddr_in peer{};
  size = sizeof peer;
  if (getpeername(backend_->fd.get(), reinterpret_cast<sockaddr*>(&peer), &size) != 0) return;

  setup_.on_connected(from_sockaddr(peer));
  await(upward_, client_, *backend_);
  await(downward_, *backend_, client_);
  last_active_ = Clock::now();
  watch_idleness();
}

void Connection::run(Pump& pump, Side& source, Side& destination) {
  const Pump::State before = pump.state();
  pump.step(source.fd, destination.fd);
  last_active_ = Clock::now();
  // A destination that takes no more may have sent its last words, so the other pump goes on.
  if (pump.state() == Pump::State::kSourceFailed) return end();
  if (!is_moving(upward_) && !is_moving(downward_)) return end();
  if (pump.state() == before) return;
  await(pump, source, destination);
  if (!is_moving(upward_) || !is_moving(downward_)) watch_idleness();
}

void Connection::await(Pump& pump, Side& source, Side& destination) {
  const Callback resume = [this, &pump, &source, &destination] { run(pump, source, destination); };
  source.watch.on_readable(pump.state() == Pump::State::kWantsSource ? resume : nullptr);
  destination.watch.on_writable(pump.state() == Pump::State::kWantsDestination ? resume : nullptr);
}

// A peer that has closed for good looks like one that waits for an answer, until something is sent
// to it. One that is slow to read what was sent is still there.
Duration Connection::idle_timeout() const {
  const auto silent_after = [](const Pump& done, const Pump& other) {
    return !is_moving(done) && other.state() == Pump::State::kWantsSource;
  };
  return silent_after(upward_, downward_) || silent_after(downward_, upward_)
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
  if (upward_.state() == Pump::State::kEnded && downward_.state() == Pump::State::kEnded) {
    set_reset_on_close(client_.fd, false);
    set_reset_on_close(backend_->fd, false);
  }
  std::exchange(setup_.on_ended, nullptr)();
}

}  // namespace minion::proxy
