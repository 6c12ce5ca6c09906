#include "executor/server/protocols.h"

#include <array>
#include <span>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

using Transport = Protocol::Transport;

constexpr std::array<Protocol, 11> kCommandProtocols{{
    {Transport::kSpdy, "v5.channel.k8s.io", 5},
    {Transport::kSpdy, "v4.channel.k8s.io", 4},
    {Transport::kSpdy, "v3.channel.k8s.io", 3},
    {Transport::kSpdy, "v2.channel.k8s.io", 2},
    {Transport::kSpdy, "channel.k8s.io", 1},
    {Transport::kWebSocket, "v5.channel.k8s.io", 5},
    {Transport::kWebSocket, "v4.channel.k8s.io", 4},
    {Transport::kBase64WebSocket, "v4.base64.channel.k8s.io", 4},
    {Transport::kWebSocket, "channel.k8s.io", 1},
    {Transport::kBase64WebSocket, "base64.channel.k8s.io", 1},
    {Transport::kWebSocket, "", 1},
}};

constexpr std::array<Protocol, 4> kPortForwardProtocols{{
    {Transport::kSpdy, "portforward.k8s.io", 1},
    {Transport::kWebSocket, "v4.channel.k8s.io", 4},
    {Transport::kBase64WebSocket, "v4.base64.channel.k8s.io", 4},
    {Transport::kWebSocket, "", 4},
}};

std::vector<std::string> offers_in(const http::Headers& headers, std::string_view header) {
  std::vector<std::string> offers;
  for (const auto& [name, value] : headers) {
    if (to_lower(name) != to_lower(header)) continue;
    for (const std::string& offer : split(value, ',')) offers.emplace_back(trim(offer));
  }
  return offers;
}

}  // namespace

http::OrRefusal<Protocol> choose_protocol(Route route, const http::Headers& headers) {
  const std::string upgrade = to_lower(http::find_header(headers, "Upgrade"));
  const bool websocket = upgrade == "websocket";
  if (!websocket && upgrade != "spdy/3.1") {
    return http::refuse(http::kBadRequest, "this request must upgrade to SPDY/3.1 or WebSocket");
  }
  std::span<const Protocol> spoken = kCommandProtocols;
  if (route == Route::kPortForward) spoken = kPortForwardProtocols;
  const char* header = websocket ? "Sec-WebSocket-Protocol" : "X-Stream-Protocol-Version";
  std::vector<std::string> offers = offers_in(headers, header);
  if (websocket && offers.empty()) offers.emplace_back();
  for (const std::string& offer : offers) {
    for (const Protocol& protocol : spoken) {
      if (protocol.is_websocket() == websocket && protocol.name == offer) return protocol;
    }
  }
  std::vector<std::string> names;
  for (const Protocol& each : spoken) {
    if (each.is_websocket() == websocket && !each.name.empty()) names.emplace_back(each.name);
  }
  return http::refuse(offers.empty() ? http::kBadRequest : http::kForbidden, "{} must offer {}",
                      header, join(names, " or "));
}

}  // namespace minion::executor::server
