// Kubernetes' channels in WebSocket messages. No I/O.
//
// A message is the channel's number in one byte, and then data. In the base64 protocols the number
// counts from the character '0', and the data is encoded.
#pragma once

#include <optional>

#include "executor/server/protocols.h"

namespace minion::executor::server {

constexpr StreamId stream_of_channel(int channel) {
  return static_cast<StreamId>(channel) + 1;
}

std::string encode_channel_message(const Protocol& protocol, StreamId stream,
                                   std::string_view data);

class ChannelDecoder {
 public:
  explicit ChannelDecoder(Protocol protocol) : protocol_(protocol) {}

  // Takes the next piece of a message, and gives the data that it completes. Do not call it again
  // after a failure.
  Result<std::optional<StreamEvent>> feed(std::string_view piece, bool ends_message);

 private:
  Result<std::string> decode_base64(std::string_view piece, bool ends_message);
  Result<std::optional<StreamEvent>> decode_close(std::string_view piece, bool ends_message);

  Protocol protocol_;
  std::optional<std::uint8_t> channel_;  // Of the message that is arriving.
  std::string partial_;                  // Less than a group of base64, or what is being closed.
  bool padded_ = false;                  // The message's base64 has ended.
};

}  // namespace minion::executor::server
