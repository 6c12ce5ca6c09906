// The numbered streams of one exec, attach or port-forward, whether SPDY or WebSocket carries them.
#pragma once

#include <memory>

#include "common/http/exchange.h"
#include "executor/server/protocols.h"

namespace minion::executor::server {

// Any number of coroutines may send while one receives.
class Session {
 public:
  virtual ~Session() = default;

  // It fails when the client has left. The socket is read only during this request, so a caller
  // that is busy slows the client down.
  virtual Task<Result<StreamEvent>> receive() = 0;

  // Each waits while the client is behind. Once it has left, they drop what they are given.
  virtual Task<> accept(StreamId stream) = 0;
  virtual Task<> refuse(StreamId stream) = 0;
  virtual Task<> send(StreamId stream, std::string data) = 0;
  virtual Task<> finish(StreamId stream, std::string data) = 0;

  // Whether the connection has failed, which unread bytes would hide from receive().
  virtual bool is_broken() const = 0;
};

// The node leaves closing a connection to the client, which has this long after the last output. If
// the node closed it, the API server would drop the output that is still on its way.
constexpr Duration kTimeToTakeLastOutput = 10min;

// Agrees to the upgrade. Only WebSocket needs `channels`, since its clients open no streams.
Task<http::OrRefusal<std::unique_ptr<Session>>> open_session(Loop& loop, http::Exchange& exchange,
                                                             Protocol protocol,
                                                             std::vector<Channel> channels);

// Ends when the connection has failed, even if nobody is receiving.
Task<> until_broken(Loop& loop, const Session& session);

}  // namespace minion::executor::server
