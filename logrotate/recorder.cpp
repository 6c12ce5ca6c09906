#include "logrotate/recorder.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace minion::logrotate {
namespace {

constexpr int kPipeCapacity = 1 << 20;
constexpr std::size_t kReadSize = 128 << 10;
constexpr std::size_t kRecentSize = 8 << 10;

// Wake-ups cost more than bytes do, so after a small read the pipe is left to fill for a moment.
constexpr std::size_t kSmallRead = 16 << 10;
constexpr Duration kReadDelay = 2ms;

constexpr Duration kLongestHold = 500ms;
constexpr Duration kTidyAfterRotation = 100ms;
constexpr Duration kTidyInterval = 1h;

}  // namespace

Recorder::Recorder(Loop& loop, int input, Writer writer, OnEnd on_end)
    : input_(input),
      writer_(std::move(writer)),
      on_end_(std::move(on_end)),
      compressor_(writer_.path()),
      writing_("writing to " + writer_.path()),
      tidying_("tidying the backups of " + writer_.path()),
      watch_(loop, input),
      read_delay_(loop),
      flush_(loop),
      tidy_(loop),
      compress_(loop) {
  fcntl(input_, F_SETFL, fcntl(input_, F_GETFL) | O_NONBLOCK);
  // A large pipe lets its writer go on while the disk is slow. The call fails harmlessly if the
  // input is not a pipe.
  fcntl(input_, F_SETPIPE_SZ, kPipeCapacity);
  watch();
  tidy();
}

void Recorder::watch() {
  watch_.on_readable([this] {
    if (copy_once() >= kSmallRead || ended_) return;
    watch_.on_readable(nullptr);
    read_delay_.after(kReadDelay, [this] { watch(); });
  });
}

std::size_t Recorder::copy_once() {
  std::array<char, kReadSize> buffer;
  const ssize_t count = read(input_, buffer.data(), buffer.size());
  if (count == 0) end({});
  if (count < 0 && errno != EAGAIN && errno != EINTR) end(fail_errno("cannot read the input"));
  if (count <= 0) return 0;

  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
  writer_.write(bytes, WallClock::now());
  remember(bytes);
  after_writing();
  return bytes.size();
}

void Recorder::end(Result<> outcome) {
  ended_ = true;
  watch_.on_readable(nullptr);
  read_delay_.cancel();
  if (on_end_) std::exchange(on_end_, nullptr)(std::move(outcome));
}

void Recorder::remember(std::string_view bytes) {
  recent_ += bytes.substr(bytes.size() - std::min(bytes.size(), kRecentSize));
  recent_.erase(0, recent_.size() - std::min(recent_.size(), kRecentSize));
}

void Recorder::after_writing() {
  if (writer_.problem().empty()) {
    writing_.clear();
  } else {
    writing_.report(writer_.problem() + "; output is dropped until that is mended");
  }
  if (!writer_.has_backlog()) {
    if (flush_.pending()) flush_.cancel();
  } else if (!flush_.pending()) {
    flush_.after(kLongestHold, [this] {
      writer_.flush(RestOfLine::kLate, WallClock::now());
      after_writing();
    });
  }
  const bool rotated = std::exchange(rotations_seen_, writer_.rotations()) != writer_.rotations();
  if (rotated && !std::exchange(tidy_soon_, true)) {
    tidy_.after(kTidyAfterRotation, [this] { tidy(); });
  }
}

void Recorder::drain() {
  int waiting = 0;
  if (ended_ || ioctl(input_, FIONREAD, &waiting) != 0) return;
  while (waiting > 0) {
    const std::size_t copied = copy_once();
    if (copied == 0) return;
    waiting -= static_cast<int>(copied);
  }
}

void Recorder::finish() {
  drain();
  writer_.flush(RestOfLine::kNever, WallClock::now());
}

void Recorder::tidy() {
  tidy_soon_ = false;
  tidy_.after(kTidyInterval, [this] { tidy(); });
  prune();
  compress_in_steps();
}

void Recorder::tidy_completely() {
  prune();
  while (compress_once()) {
  }
}

void Recorder::prune() {
  if (const auto pruned = writer_.backups().prune(writer_.policy(), WallClock::now()); !pruned) {
    tidying_.report(pruned.error().message);
  }
}

void Recorder::compress_in_steps() {
  if (compress_once()) compress_.after(0s, [this] { compress_in_steps(); });
}

bool Recorder::compress_once() {
  if (!writer_.policy().compress) return false;
  const auto worked = compressor_.step();
  if (!worked) tidying_.report(worked.error().message + "; the backup stays uncompressed");
  return worked.value_or(false);
}

}  // namespace minion::logrotate
