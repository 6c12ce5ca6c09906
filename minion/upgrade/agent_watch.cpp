#include "minion/upgrade/agent_watch.h"

#include <sys/socket.h>

#include <cerrno>

#include "common/http/url.h"
#include "common/net/sockets.h"

namespace minion::upgrade {

AgentWatch::AgentWatch(Loop& loop, std::string_view endpoint, Callback on_lost)
    : socket_(open_socket(Protocol::kTcp)) {
  const auto parsed = http::parse_host_port(endpoint);
  const std::optional<Ipv4> ip = parsed ? Ipv4::parse(parsed->host) : std::nullopt;
  if (!socket_ || !ip) return;
  // A failure shows as the connection's end.
  begin_connect(socket_, {*ip, static_cast<Port>(parsed->port.value_or(0))});
  watch_.emplace(loop, socket_.get()).on_readable([this, on_lost = std::move(on_lost)] {
    char unused = 0;
    if (recv(socket_.get(), &unused, 1, 0) < 0 && errno == EAGAIN) return;
    on_lost();
    watch_->on_readable(nullptr);
  });
}

}  // namespace minion::upgrade
