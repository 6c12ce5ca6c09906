#include "proxy/userspace/poller.h"

#include <sys/epoll.h>

#include <array>

namespace minion::proxy {
namespace {

// After this many rounds of events, the rest of the loop gets a turn.
constexpr int kMostRounds = 8;
constexpr int kEventsPerRound = 64;

Fd open_epoll() {
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  invariant(static_cast<bool>(epoll), "a starting process can open an epoll descriptor");
  return epoll;
}

}  // namespace

Poller::Poller(Loop& loop) : epoll_(open_epoll()), watch_(loop, epoll_.get()) {
  watch_.on_readable([this] { dispatch(); });
}

SocketWatch* Poller::find(std::uint64_t token) const {
  SocketWatch* watch = watches_[static_cast<std::uint32_t>(token)];
  return watch != nullptr && watch->token_ == token ? watch : nullptr;
}

void Poller::dispatch() {
  std::array<epoll_event, kEventsPerRound> events;
  for (int round = 0; round < kMostRounds; ++round) {
    const int count = epoll_wait(epoll_.get(), events.data(), kEventsPerRound, 0);
    if (count <= 0) return;
    for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
      const auto call = [&](std::uint32_t kind, Callback SocketWatch::*which) {
        if ((events[i].events & (kind | EPOLLERR | EPOLLHUP)) == 0) return;
        const SocketWatch* watch = find(events[i].data.u64);
        // A copy, since the callback may replace itself or destroy the watch.
        if (const Callback callback = watch != nullptr ? watch->*which : nullptr) callback();
      };
      call(EPOLLIN, &SocketWatch::readable_);
      call(EPOLLOUT, &SocketWatch::writable_);
    }
  }
}

SocketWatch::SocketWatch(Poller& poller, const Fd& socket)
    : poller_(poller),
      socket_(socket.get()),
      token_(std::uint64_t{++poller.last_serial_} << 32U | static_cast<std::uint32_t>(socket_)) {
  const auto index = static_cast<std::size_t>(socket_);
  if (poller.watches_.size() <= index) poller.watches_.resize(index + 1);
  poller.watches_[index] = this;
}

SocketWatch::~SocketWatch() {
  (void)on_ready(nullptr, nullptr);
  poller_.watches_[static_cast<std::size_t>(socket_)] = nullptr;
}

// A socket with no callback is removed from the epoll set, which would otherwise report its errors
// for ever.
bool SocketWatch::on_ready(Callback readable, Callback writable) {
  readable_ = std::move(readable);
  writable_ = std::move(writable);
  epoll_event event{(readable_ ? EPOLLIN : 0U) | (writable_ ? EPOLLOUT : 0U), {.u64 = token_}};
  if (event.events == events_) return true;
  int change = events_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (event.events == 0) change = EPOLL_CTL_DEL;
  if (epoll_ctl(poller_.epoll_.get(), change, socket_, &event) != 0) return false;
  events_ = event.events;
  return true;
}

}  // namespace minion::proxy
