// Moves one direction of a TCP connection from socket to socket: small messages through a buffer,
// and bulk inside the kernel.
#pragma once

#include <memory>

#include "common/base/files.h"

namespace minion::proxy {

// Left alone the kernel grows a buffer to megabytes, which are charged to the executor's memory.
constexpr int kSocketBuffer = 65536;

// The pipes that splice needs. A pump keeps one only while its destination is full, so one serves
// any number of connections that keep up.
class PipePool {
 public:
  struct Pipe {
    Fd reader;
    Fd writer;
    std::size_t held = 0;
  };

  // Null if there are too many already, or no descriptors.
  std::unique_ptr<Pipe> take();
  void give_back(std::unique_ptr<Pipe> pipe);

  // A few pumps at a time may have large buffers.
  bool take_large_buffer();
  void give_back_large_buffer() { --large_buffers_; }

 private:
  std::unique_ptr<Pipe> spare_;
  std::size_t lent_ = 0;
  std::size_t large_buffers_ = 0;
};

class Pump {
 public:
  enum class State {
    kWantsSource,
    kWantsDestination,  // It reads nothing meanwhile, which slows the sender.
    kEnded,             // The source has ended, and the destination has been told.
    kSourceFailed,
    kDestinationFailed,
  };

  explicit Pump(PipePool& pool) : pool_(pool) {}
  Pump(const Pump&) = delete;
  ~Pump();

  // Moves one chunk at most, so that a busy connection holds up no other.
  void step(const Fd& source, const Fd& destination);
  State state() const { return state_; }

 private:
  void size_buffers(const Fd& source, const Fd& destination);
  State relay_message(int source, int destination);
  State send_rest(std::string_view bytes, int destination);
  State splice_some(int source, int destination);

  PipePool& pool_;
  std::unique_ptr<PipePool::Pipe> pipe_;
  std::string unsent_;  // Of a message.
  bool in_bulk_ = false;
  int buffer_ = 0;  // The size of the source's, once it has been fixed.
  std::size_t spliced_ = 0;
  State state_ = State::kWantsSource;
};

}  // namespace minion::proxy
