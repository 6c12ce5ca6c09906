#include "executor/server/session.h"

#include "executor/server/spdy_session.h"
#include "executor/server/websocket_session.h"

namespace minion::executor::server {

Task<http::OrRefusal<std::unique_ptr<Session>>> open_session(Loop& loop, http::Exchange& exchange,
                                                             Protocol protocol,
                                                             std::vector<Channel> channels) {
  if (!protocol.is_websocket()) return spdy::open_session(loop, exchange, protocol);
  return open_websocket_session(loop, exchange, protocol, std::move(channels));
}

Task<> until_broken(Loop& loop, const Session& session) {
  constexpr Duration kCheckInterval = 5s;
  while (!session.is_broken()) co_await sleep(loop, kCheckInterval);
}

}  // namespace minion::executor::server
