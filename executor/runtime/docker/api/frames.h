// A container's output as Docker sends it. No I/O. Frames come out in pieces, so their length costs
// no memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/http/response_decoder.h"

namespace minion::executor::docker::api {

enum class Framing {
  // A terminal's output, as it is. In its log each entry is an HTTP chunk, which counts as a frame.
  kNone,
  kMultiplexed,  // Docker's own frames, which name their stream.
};

struct Output {
  enum class Stream { kStdout, kStderr };

  Stream stream = Stream::kStdout;
  std::string bytes;  // Never empty.
  bool begins_frame = false;
  bool ends_frame = false;
};

class OutputDecoder {
 public:
  explicit OutputDecoder(Framing framing) : framing_(framing) {}

  // After a failure every call fails.
  Result<std::vector<Output>> feed(std::string_view bytes);
  Result<std::vector<Output>> feed_body(std::vector<http::BodyPiece> body);

  bool between_frames() const { return header_.empty() && remaining_ == 0 && !in_chunk_; }

 private:
  void read_header(std::string_view& bytes);

  Framing framing_;
  bool failed_ = false;
  bool in_chunk_ = false;
  std::string header_;
  Output::Stream stream_ = Output::Stream::kStdout;
  std::size_t length_ = 0;
  std::size_t remaining_ = 0;
};

}  // namespace minion::executor::docker::api
