#include "executor/server/websocket_channels.h"

#include <cctype>

#include "common/base/encoding.h"

namespace minion::executor::server {
namespace {

// From version 5, a message on this channel names the one that the client has finished with.
constexpr std::uint8_t kCloseChannel = 255;

bool is_base64(const Protocol& protocol) {
  return protocol.transport == Protocol::Transport::kBase64WebSocket;
}

}  // namespace

std::string encode_channel_message(const Protocol& protocol, StreamId stream,
                                   std::string_view data) {
  const StreamId channel = stream - stream_of_channel(0);
  if (is_base64(protocol)) return static_cast<char>('0' + channel) + base64_encode(data);
  return std::string(1, static_cast<char>(channel)).append(data);
}

Result<std::optional<StreamEvent>> ChannelDecoder::feed(std::string_view piece, bool ends_message) {
  if (!channel_) {
    if (piece.empty()) return std::nullopt;
    channel_ = static_cast<std::uint8_t>(piece.front() - (is_base64(protocol_) ? '0' : 0));
    piece.remove_prefix(1);
    padded_ = false;
  }
  const std::uint8_t channel = *channel_;
  if (ends_message) channel_.reset();
  if (channel == kCloseChannel && protocol_.version >= 5) return decode_close(piece, ends_message);
  auto data = is_base64(protocol_) ? decode_base64(piece, ends_message) : std::string(piece);
  if (!data) return fail(data.error(), "a message on channel {}", channel);
  if (data->empty()) return std::nullopt;
  return StreamEvent{.stream = stream_of_channel(channel), .data = std::move(*data)};
}

Result<std::string> ChannelDecoder::decode_base64(std::string_view piece, bool ends_message) {
  for (const char each : piece) {
    if (each == '\r' || each == '\n') continue;
    const bool is_digit =
        std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '+' || each == '/';
    if (each != '=' && (!is_digit || padded_)) return fail("it is not valid base64");
    padded_ = each == '=';
    partial_ += each;
  }
  const std::size_t whole = partial_.size() - (ends_message ? 0 : partial_.size() % 4);
  const std::string groups = std::exchange(partial_, partial_.substr(whole));
  return base64_decode(std::string_view(groups).substr(0, whole));
}

Result<std::optional<StreamEvent>> ChannelDecoder::decode_close(std::string_view piece,
                                                                bool ends_message) {
  const std::size_t size = partial_.size() + piece.size();
  if (size > 1 || (ends_message && size == 0)) return fail("a close must name one channel");
  partial_ += piece;
  if (!ends_message) return std::nullopt;
  const auto channel = static_cast<std::uint8_t>(std::exchange(partial_, {}).front());
  return StreamEvent{.stream = stream_of_channel(channel), .last = true};
}

}  // namespace minion::executor::server
