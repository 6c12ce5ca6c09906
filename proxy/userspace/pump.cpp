#include "proxy/userspace/pump.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/net/sockets.h"
#include "proxy/descriptors.h"

namespace minion::proxy {
namespace {

constexpr std::size_t kChunkSize = 65536;
// Below this, copying costs less than a pipe does.
constexpr std::size_t kLargestMessage = 4096;

// Both are bounded because their contents are charged to the executor's cgroup.
constexpr std::size_t kMostPipes = 64;
constexpr std::size_t kMostLargeBuffers = 4;
constexpr int kLargeBuffer = 4 * kSocketBuffer;
constexpr std::size_t kBytesBeforeLargeBuffer = 1 << 20;

// `size` is what a read gave, and is not positive.
Pump::State after_empty_read(ssize_t size, int destination) {
  if (size < 0) return errno == EAGAIN ? Pump::State::kWantsSource : Pump::State::kSourceFailed;
  shutdown(destination, SHUT_WR);
  return Pump::State::kEnded;
}

Pump::State after_failed_write() {
  return errno == EAGAIN ? Pump::State::kWantsDestination : Pump::State::kDestinationFailed;
}

// Needs neither a pipe nor a buffer that lasts: what cannot be sent stays in the source.
Pump::State copy_some(int source, int destination) {
  std::array<char, kChunkSize> buffer;
  const ssize_t size = recv(source, buffer.data(), buffer.size(), MSG_PEEK);
  if (size <= 0) return after_empty_read(size, destination);
  const ssize_t sent = send(destination, buffer.data(), static_cast<std::size_t>(size), 0);
  if (sent < 0) return after_failed_write();
  recv(source, buffer.data(), static_cast<std::size_t>(sent), MSG_TRUNC);
  return sent < size ? Pump::State::kWantsDestination : Pump::State::kWantsSource;
}

}  // namespace

std::unique_ptr<PipePool::Pipe> PipePool::take() {
  if (!spare_) {
    std::array<int, 2> ends{};
    if (lent_ == kMostPipes || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return nullptr;
    Pipe pipe{Fd(ends[0]), unless_reserved(Fd(ends[1]))};
    if (!pipe.writer) return nullptr;
    spare_ = std::make_unique<Pipe>(std::move(pipe));
  }
  ++lent_;
  return std::move(spare_);
}

void PipePool::give_back(std::unique_ptr<Pipe> pipe) {
  if (!pipe) return;
  --lent_;
  // Bytes that are left in it must never reach another connection.
  if (pipe->held == 0 && !spare_) spare_ = std::move(pipe);
}

bool PipePool::take_large_buffer() {
  if (large_buffers_ == kMostLargeBuffers) return false;
  ++large_buffers_;
  return true;
}

Pump::~Pump() {
  pool_.give_back(std::move(pipe_));
  if (buffer_ == kLargeBuffer) pool_.give_back_large_buffer();
}

// The receive buffer is fixed only once bulk data flows, since only that makes the kernel grow it.
// Fixing it before the handshake, where the window's scale is agreed, would keep it from ever being
// enlarged.
void Pump::size_buffers(const Fd& source, const Fd& destination) {
  if (buffer_ == 0) {
    buffer_ = kSocketBuffer;
    set_option(source, SOL_SOCKET, SO_RCVBUF, buffer_);
  }
  if (buffer_ == kLargeBuffer || spliced_ < kBytesBeforeLargeBuffer || !pool_.take_large_buffer())
    return;
  buffer_ = kLargeBuffer;
  set_option(source, SOL_SOCKET, SO_RCVBUFFORCE, buffer_);
  set_option(source, IPPROTO_TCP, TCP_WINDOW_CLAMP, 2 * buffer_);
  set_option(destination, SOL_SOCKET, SO_SNDBUFFORCE, buffer_);
}

void Pump::step(const Fd& source, const Fd& destination) {
  if (!unsent_.empty()) {
    state_ = send_rest(unsent_, destination.get());
    return;
  }
  if (!pipe_ && !in_bulk_) {
    state_ = relay_message(source.get(), destination.get());
    return;
  }
  size_buffers(source, destination);
  if (!pipe_) pipe_ = pool_.take();
  if (!pipe_) {
    state_ = copy_some(source.get(), destination.get());
    return;
  }
  state_ = splice_some(source.get(), destination.get());
  if (state_ != State::kWantsDestination) pool_.give_back(std::move(pipe_));
}

Pump::State Pump::relay_message(int source, int destination) {
  std::array<char, kLargestMessage> buffer;
  const ssize_t size = recv(source, buffer.data(), buffer.size(), 0);
  if (size <= 0) return after_empty_read(size, destination);
  in_bulk_ = size == std::ssize(buffer);
  return send_rest({buffer.data(), static_cast<std::size_t>(size)}, destination);
}

Pump::State Pump::send_rest(std::string_view bytes, int destination) {
  const ssize_t sent = send(destination, bytes.data(), bytes.size(), 0);
  if (sent < 0 && errno != EAGAIN) return State::kDestinationFailed;
  if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  std::string(bytes).swap(unsent_);
  return unsent_.empty() ? State::kWantsSource : State::kWantsDestination;
}

Pump::State Pump::splice_some(int source, int destination) {
  const auto move_bytes = [](int from, int to, std::size_t most) {
    return splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK);
  };
  if (pipe_->held == 0) {
    const ssize_t size = move_bytes(source, pipe_->writer.get(), static_cast<std::size_t>(buffer_));
    // splice stops at urgent data, and may take it for the end. recv passes over it.
    if (size == 0 || (size < 0 && errno == EAGAIN)) return copy_some(source, destination);
    if (size < 0) return State::kSourceFailed;
    pipe_->held = static_cast<std::size_t>(size);
    spliced_ += pipe_->held;
    in_bulk_ = pipe_->held >= kLargestMessage;
  }
  const ssize_t sent = move_bytes(pipe_->reader.get(), destination, pipe_->held);
  if (sent < 0) return after_failed_write();
  pipe_->held -= static_cast<std::size_t>(sent);
  return pipe_->held > 0 ? State::kWantsDestination : State::kWantsSource;
}

}  // namespace minion::proxy
