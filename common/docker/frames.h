// A container's output as Docker sends it: with a terminal as it is, and otherwise in frames that
// name their stream. No I/O. Frames come out in pieces, so their length costs no memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace minion::docker {

struct Output {
  enum class Stream { kStdout, kStderr };

  Stream stream = Stream::kStdout;
  std::string bytes;          // Never empty.
  bool begins_frame = false;  // In a log, a frame is a line or a part of a long one.
};

class OutputDecoder {
 public:
  explicit OutputDecoder(bool tty) : tty_(tty) {}

  // After a failure every call fails.
  Result<std::vector<Output>> feed(std::string_view bytes);

  bool between_frames() const { return header_.empty() && remaining_ == 0; }

 private:
  bool tty_;
  bool failed_ = false;
  std::string header_;
  Output::Stream stream_ = Output::Stream::kStdout;
  std::size_t length_ = 0;
  std::size_t remaining_ = 0;
};

}  // namespace minion::docker
