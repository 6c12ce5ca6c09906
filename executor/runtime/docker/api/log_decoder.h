// Makes the bytes that a container wrote of the entries of its Docker log. No I/O.
//
// Each entry is a frame: a timestamp, a space, and a line or 16 KiB of a longer one. Docker 20.10
// leaves out the newline after the last part of such a line.
#pragma once

#include <array>

#include "executor/runtime/docker/api/frames.h"

namespace minion::executor::docker::api {

class LogDecoder {
 public:
  // With `timestamps` each line keeps the first of its own.
  LogDecoder(bool timestamps, bool restore_newlines)
      : timestamps_(timestamps), restore_newlines_(restore_newlines) {}

  std::string add(const std::vector<Output>& pieces);

 private:
  enum class Place {
    kLineStart,
    kInLongLine,
    // After a short entry with no newline: the end of the stream or, if more follows, the end of a
    // long line that began before the part of the log that was asked for.
    kAfterFragment,
  };

  void add(const Output& piece, std::string& text);

  bool timestamps_;
  bool restore_newlines_;
  std::array<Place, 2> places_{};  // For each stream.
  bool in_timestamp_ = false;
  std::size_t entry_size_ = 0;
};

}  // namespace minion::executor::docker::api
