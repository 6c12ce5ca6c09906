// The server's end of a SPDY connection. Any number of coroutines may send while one receives.
#pragma once

#include "common/base/condition.h"
#include "common/http/exchange.h"
#include "executor/server/spdy_frames.h"

namespace minion::executor::server::spdy {

// Agrees to the upgrade, with `protocol` as what is spoken over SPDY. It fails only when the client
// has left.
Task<Result<http::UpgradedConnection>> upgrade(http::Exchange& exchange, std::string protocol);

class Session {
 public:
  Session(Loop& loop, http::UpgradedConnection connection);

  // The next kOpen, kData or kReset. It fails when the client has left. The socket is read only
  // during this request, so a caller that is busy slows the client down.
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
  Condition written_;  // Notified after each write, when the outbox may have room again.
  Job writer_;
};

}  // namespace minion::executor::server::spdy
