// A Session over SPDY/3.1.
#pragma once

#include "executor/server/session.h"

namespace minion::executor::server::spdy {

Task<http::OrRefusal<std::unique_ptr<Session>>> open_session(Loop& loop, http::Exchange& exchange,
                                                             Protocol protocol);

}  // namespace minion::executor::server::spdy
