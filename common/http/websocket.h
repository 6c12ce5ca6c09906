// The server's end of a WebSocket connection: Beast, behind a header that is cheap to include.
#pragma once

#include <memory>
#include <string>

#include "common/http/exchange.h"

namespace minion::http {

// Any number of coroutines may write while one reads, and each may be cancelled. It holds one piece
// of a message for each direction, so a message's length costs no memory.
class WebSocket {
 public:
  enum class Format { kBinary, kText };

  struct Piece {
    std::string bytes;
    bool ends_message = false;
  };

  // Answers the handshake. `subprotocol` is one that the client has offered, or is empty. The
  // exchange must outlive the result.
  static Task<OrRefusal<WebSocket>> accept(Loop& loop, Exchange& exchange, std::string subprotocol);

  // Fails once the connection is closed. The socket is read, and pings are answered, only during
  // this call, so a caller that is busy slows the client down.
  Task<Result<Piece>> read();

  // Waits while the client has not taken the message before. Once it has left, or after close(),
  // messages are dropped.
  Task<> write(std::string message, Format format);

  // Tells the client that no more messages will come. read() fails when the client has agreed.
  Task<> close();

  // As Socket::is_broken().
  bool is_broken() const;

 private:
  struct State;

  explicit WebSocket(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace minion::http
