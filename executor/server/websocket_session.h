// A Session over WebSocket. It reports the channels as streams that the client has opened.
#pragma once

#include "executor/server/session.h"

namespace minion::executor::server {

Task<http::OrRefusal<std::unique_ptr<Session>>> open_websocket_session(
    Loop& loop, http::Exchange& exchange, Protocol protocol, std::vector<Channel> channels);

}  // namespace minion::executor::server
