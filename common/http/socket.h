// A stream socket for coroutines, beneath HTTP and after an upgrade. It keeps no buffer, so a
// reader that pauses slows its peer down. One coroutine may read while another writes.
#pragma once

#include <sys/socket.h>

#include <string>

#include "common/base/task.h"

namespace minion::http {

class Socket {
 public:
  static constexpr std::size_t kLargestRead = 16 * 1024;

  // The descriptor must be non-blocking.
  Socket(Loop& loop, Fd fd) : loop_(loop), fd_(std::move(fd)), watch_(loop, fd_.get()) {}
  virtual ~Socket() = default;

  Task<Result<>> connect(const sockaddr* address, socklen_t size, Duration longest);

  // The next bytes, or none once the peer has finished. It always gives the loop a turn.
  virtual Task<Result<std::string>> read();
  virtual Task<Result<>> write(std::string bytes);
  virtual void finish_writing();

  Task<> discard_until_closed();

  // Makes any read or write end at once, now and later.
  void abort();
  // Makes the close a reset. The kernel would otherwise keep unsent bytes for minutes after it.
  void discard_unsent_on_close() const;
  void limit_buffers(Bytes each) const;
  // Whether the connection has failed, which unread bytes would hide from read().
  bool is_broken() const;

 protected:
  int fd() const { return fd_.get(); }
  // Each may end before the socket is ready, so the caller tries again in a loop.
  Task<> readable();
  Task<> writable();

 private:
  Loop& loop_;
  Fd fd_;
  Wakeup can_read_;
  Wakeup can_write_;
  FdWatch watch_;
};

// Sets the kernel's buffer for each direction. Left alone they grow to megabytes, and count against
// the cgroup of the socket's owner.
void limit_buffers(int socket, Bytes each);

}  // namespace minion::http
