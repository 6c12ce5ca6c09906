// The server's end of a SPDY connection. Any number of coroutines may send while one receives.
#pragma once

#include <vector>

#include "common/http/socket.h"
#include "executor/server/spdy_frames.h"

namespace minion::executor::server::spdy {

class Session {
 public:
  // `unread` came with the request that was upgraded.
  Session(Loop& loop, http::Socket& socket, std::string_view unread);

  // The next kOpen, kData or kReset. It fails when the client has left. The socket is read only
  // during this call, so a caller that is busy slows the client down.
  Task<Result<Frame>> receive();

  // Each waits while the client is behind. Once it has left, they drop what they are given.
  Task<> accept(StreamId stream);
  Task<> refuse(StreamId stream);
  Task<> send(StreamId stream, std::string data);
  Task<> finish(StreamId stream, std::string data = "");

  // Ends when the connection has failed, even if nobody is receiving.
  Task<> until_broken();

 private:
  Task<> post(Frame frame);
  Task<> keep_writing();

  Loop& loop_;
  http::Socket& socket_;
  Decoder decoder_;
  Encoder encoder_;
  int frames_this_turn_ = 0;
  std::string outbox_;
  bool can_write_ = true;
  Wakeup posted_;
  std::vector<std::weak_ptr<Wakeup>> waiting_for_room_;
  Job writer_;
};

}  // namespace minion::executor::server::spdy
