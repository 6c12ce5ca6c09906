#include "common/http/socket.h"

#include <poll.h>

#include <cerrno>

namespace minion::http {
namespace {

short poll_now(int fd, short events) {
  pollfd polled{.fd = fd, .events = events};
  poll(&polled, 1, 0);
  return polled.revents;
}

}  // namespace

Task<Result<>> Socket::connect(const sockaddr* address, socklen_t size, Duration longest) {
  if (::connect(fd(), address, size) == 0) co_return Result<>();
  if (errno != EINPROGRESS) co_return fail_errno("cannot connect");
  int error = 0;
  Timer limit(loop_);
  limit.after(longest, [this, &error] {
    error = ETIMEDOUT;
    can_write_.notify();
  });
  while (error == 0 && poll_now(fd(), POLLOUT) == 0) co_await writable();
  socklen_t error_size = sizeof error;
  if (error == 0) getsockopt(fd(), SOL_SOCKET, SO_ERROR, &error, &error_size);
  if (error == 0) co_return Result<>();
  errno = error;
  co_return fail_errno("cannot connect");
}

Task<Result<std::string>> Socket::read() {
  for (;;) {
    co_await readable();
    std::string bytes(kLargestRead, '\0');
    const ssize_t count = recv(fd(), bytes.data(), bytes.size(), 0);
    if (count >= 0) {
      bytes.resize(static_cast<std::size_t>(count));
      co_return bytes;
    }
    if (errno != EAGAIN && errno != EINTR) co_return fail_errno("cannot receive");
  }
}

Task<Result<>> Socket::write(std::string bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count = send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) co_return fail_errno("cannot send");
    if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
    if (!rest.empty()) co_await writable();
  }
  co_return Result<>();
}

void Socket::finish_writing() {
  shutdown(fd(), SHUT_WR);
}

Task<> Socket::discard_until_closed() {
  for (;;) {
    const auto bytes = co_await read();
    if (!bytes || bytes->empty()) co_return;
  }
}

void Socket::abort() {
  shutdown(fd(), SHUT_RDWR);
}

void Socket::discard_unsent_on_close() const {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void Socket::limit_buffers(Bytes each) const {
  http::limit_buffers(fd(), each);
}

bool Socket::is_broken() const {
  return (poll_now(fd(), 0) & (POLLERR | POLLHUP)) != 0;
}

Task<> Socket::readable() {
  watch_.on_readable([this] {
    watch_.on_readable(nullptr);
    can_read_.notify();
  });
  co_await can_read_.wait();
}

Task<> Socket::writable() {
  watch_.on_writable([this] {
    watch_.on_writable(nullptr);
    can_write_.notify();
  });
  co_await can_write_.wait();
}

void limit_buffers(int socket, Bytes each) {
  const auto size = static_cast<int>(each.count / 2);  // The kernel doubles it.
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
}

}  // namespace minion::http
