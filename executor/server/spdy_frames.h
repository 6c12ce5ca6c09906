// SPDY/3.1's frames, as far as Kubernetes uses them. No I/O.
//
// Kubernetes' clients neither send nor heed WINDOW_UPDATE, so there is no flow control but TCP's.
#pragma once

#include <optional>

#include "executor/server/protocols.h"
#include "executor/server/spdy_headers.h"

namespace minion::executor::server::spdy {

struct Frame {
  enum class Type { kData, kOpen, kReply, kReset, kPing, kGoAway };

  Type type = Type::kData;
  StreamId stream = 0;  // Or a ping's number.
  bool last = false;    // Its sender has finished with the stream.
  std::string data;
  http::Headers headers;

  bool operator==(const Frame&) const = default;
};

class Decoder {
 public:
  static constexpr std::size_t kLargestControlFrame = 16 * 1024;

  void feed(std::string_view bytes);

  // Gives nothing until more is fed. A data frame comes in as many pieces as it was fed in, so its
  // length costs no memory. Other types of frame are skipped. After a failure every call fails.
  Result<std::optional<Frame>> next();

 private:
  Result<std::optional<Frame>> decode();
  Result<std::optional<Frame>> decode_control(std::uint32_t type, bool last, std::string_view body);
  Frame take_data();
  std::string_view unread() const { return std::string_view(buffer_).substr(read_); }

  std::string buffer_;
  std::size_t read_ = 0;
  Frame data_;  // The data frame that is arriving, without its bytes.
  std::size_t data_left_ = 0;
  HeaderReader headers_;
  std::optional<Error> failure_;
};

// Frames must be sent in the order in which they were encoded. Data must be under 16 MiB.
class Encoder {
 public:
  std::string encode(const Frame& frame);

 private:
  HeaderWriter headers_;
};

}  // namespace minion::executor::server::spdy
