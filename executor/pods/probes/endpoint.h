// Where a probe or a hook goes, and a TCP connection to there.
#pragma once

#include <memory>
#include <string>

#include "common/http/socket.h"

namespace minion::executor {

struct Endpoint {
  std::string host;
  int port = 0;

  std::string url_host() const;
  std::string str() const { return fmt::format("{}:{}", url_host(), port); }
};

// Tries each of the host's addresses. An error is in a kubelet's words, and has the last errno.
Task<Result<std::unique_ptr<http::Socket>>> dial(Loop& loop, Endpoint endpoint);

}  // namespace minion::executor
