// The protocols of exec, attach and port-forward, and what they have in common. No I/O.
#pragma once

#include <cstdint>
#include <string>

#include "executor/server/routes.h"

namespace minion::executor::server {

struct Protocol {
  enum class Transport { kSpdy, kWebSocket, kBase64WebSocket };

  Transport transport = Transport::kSpdy;
  std::string_view name;  // Empty for a WebSocket without a subprotocol.
  // Version 3 adds the terminal's size to SPDY, 4 ends a command with a Status in place of text,
  // and 5 lets a WebSocket's client finish a stream.
  int version = 1;

  bool is_websocket() const { return transport != Transport::kSpdy; }
};

// The first of the client's offers that the route speaks.
http::OrRefusal<Protocol> choose_protocol(Route route, const http::Headers& headers);

using StreamId = std::uint32_t;  // No stream has the id zero.

// What a client has done to a stream.
struct StreamEvent {
  enum class Type { kData, kOpen, kReset };

  Type type = Type::kData;
  StreamId stream = 0;
  bool last = false;  // The client has finished with the stream.
  std::string data;
  http::Headers headers;  // They say what a stream is opened for.

  bool operator==(const StreamEvent&) const = default;
};

// A WebSocket's streams follow from its request, and are open from the start.
struct Channel {
  int number = 0;
  http::Headers headers;                // Those with which a SPDY client would open it.
  bool has_output = false;              // The connection closes when all such are finished.
  std::optional<std::string> greeting;  // Its first message, which may be empty.
};

}  // namespace minion::executor::server
