#include "executor/server/websocket_session.h"

#include <algorithm>
#include <list>
#include <set>

#include "common/http/websocket.h"
#include "executor/server/websocket_channels.h"

namespace minion::executor::server {
namespace {

class WebSocketSession final : public Session {
 public:
  WebSocketSession(http::Exchange& exchange, http::WebSocket socket, Protocol protocol,
                   const std::vector<Channel>& channels)
      : exchange_(exchange), socket_(std::move(socket)), protocol_(protocol), decoder_(protocol) {
    for (const Channel& channel : channels) {
      const StreamId stream = stream_of_channel(channel.number);
      openings_.push_back(
          {.type = StreamEvent::Type::kOpen, .stream = stream, .headers = channel.headers});
      if (channel.has_output) unfinished_.insert(stream);
    }
  }

  Task<Result<StreamEvent>> receive() override {
    if (!openings_.empty()) {
      StreamEvent opening = std::move(openings_.front());
      openings_.pop_front();
      co_return opening;
    }
    for (;;) {
      const auto piece = co_await socket_.read();
      if (!piece) co_return fail(piece.error());
      auto event = decoder_.feed(piece->bytes, piece->ends_message);
      if (!event) co_return fail(event.error());
      if (*event) co_return std::move(**event);
    }
  }

  Task<> accept(StreamId /*stream*/) override { co_return; }
  Task<> refuse(StreamId stream) override { return finish(stream, ""); }

  Task<> send(StreamId stream, std::string data) override {
    const bool as_text = protocol_.transport == Protocol::Transport::kBase64WebSocket;
    return socket_.write(
        encode_channel_message(protocol_, stream, data),
        as_text ? http::WebSocket::Format::kText : http::WebSocket::Format::kBinary);
  }

  // A client learns only of the end of all streams together.
  Task<> finish(StreamId stream, std::string data) override {
    if (!data.empty()) co_await send(stream, std::move(data));
    if (unfinished_.erase(stream) == 0 || !unfinished_.empty()) co_return;
    exchange_.set_deadline(kTimeToTakeLastOutput);
    co_await socket_.close();
  }

  bool is_broken() const override { return socket_.is_broken(); }

 private:
  http::Exchange& exchange_;
  http::WebSocket socket_;
  Protocol protocol_;
  ChannelDecoder decoder_;
  std::list<StreamEvent> openings_;
  std::set<StreamId> unfinished_;
};

}  // namespace

Task<http::OrRefusal<std::unique_ptr<Session>>> open_websocket_session(
    Loop& loop, http::Exchange& exchange, Protocol protocol, std::vector<Channel> channels) {
  std::string subprotocol(protocol.name);
  auto socket = co_await http::WebSocket::accept(loop, exchange, std::move(subprotocol));
  if (!socket) co_return http::refuse(socket.error());
  std::unique_ptr<Session> session =
      std::make_unique<WebSocketSession>(exchange, std::move(*socket), protocol, channels);
  std::ranges::sort(channels, {}, &Channel::number);
  for (const Channel& each : channels) {
    if (each.greeting) co_await session->send(stream_of_channel(each.number), *each.greeting);
  }
  co_return session;
}

}  // namespace minion::executor::server
