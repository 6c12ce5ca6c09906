// Copies a descriptor to a rotated log on the loop, and looks after the log's backups.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "common/base/log.h"
#include "common/base/loop.h"
#include "logrotate/compressor.h"
#include "logrotate/writer.h"

namespace minion::logrotate {

class Recorder {
 public:
  // Called once, at the end of the input or when it cannot be read.
  using OnEnd = std::function<void(Result<>)>;

  // Makes `input` non-blocking, and does not own it.
  Recorder(Loop& loop, int input, Writer writer, OnEnd on_end = nullptr);

  // Records what is in the pipe now. It ends even if someone keeps filling the pipe.
  void drain();

  // Drains, and writes whatever is held back. For when no more input is expected.
  void finish();

  // Prunes and compresses all that is due, however long that takes.
  void tidy_completely();

  // The last few KiB of input since the previous call.
  std::string take_recent() { return std::exchange(recent_, ""); }

  const Writer& writer() const { return writer_; }

  // Why bytes are being dropped, with the remedy. Empty while they are not.
  const std::string& problem() const { return writing_.problem(); }

 private:
  void watch();
  std::size_t copy_once();
  void end(Result<> outcome);
  void remember(std::string_view bytes);
  void after_writing();
  void tidy();
  void prune();
  void compress_in_steps();
  bool compress_once();

  int input_;
  Writer writer_;
  OnEnd on_end_;
  Compressor compressor_;
  log::ThrottledWarning writing_;
  log::ThrottledWarning tidying_;
  std::string recent_;
  std::int64_t rotations_seen_ = 0;
  bool ended_ = false;
  bool tidy_soon_ = false;

  FdWatch watch_;
  Timer read_delay_;
  Timer flush_;
  Timer tidy_;
  Timer compress_;
};

}  // namespace minion::logrotate
