#include "common/docker/frames.h"

namespace minion::docker {
namespace {

// The stream, three zeros, and the length with its highest byte first.
constexpr std::size_t kFrameHeaderSize = 8;
constexpr unsigned char kStdoutFrame = 1;
constexpr unsigned char kDaemonErrorFrame = 3;

std::string_view take_front(std::string_view& bytes, std::size_t most) {
  const std::string_view front = bytes.substr(0, most);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

Result<std::vector<Output>> OutputDecoder::feed(std::string_view bytes) {
  std::vector<Output> pieces;
  while (!bytes.empty() && !failed_) {
    if (tty_) {
      pieces.push_back({.bytes = std::string(take_front(bytes, bytes.size()))});
    } else if (remaining_ > 0) {
      pieces.push_back(
          {stream_, std::string(take_front(bytes, remaining_)), remaining_ == length_});
      remaining_ -= pieces.back().bytes.size();
    } else {
      header_ += take_front(bytes, kFrameHeaderSize - header_.size());
      if (header_.size() < kFrameHeaderSize) break;
      const auto kind = static_cast<unsigned char>(header_[0]);
      failed_ = kind > kDaemonErrorFrame || header_.find_first_not_of('\0', 1) < 4;
      stream_ = kind <= kStdoutFrame ? Output::Stream::kStdout : Output::Stream::kStderr;
      length_ = 0;
      for (const char byte : header_.substr(4)) {
        length_ = length_ << 8 | static_cast<unsigned char>(byte);
      }
      remaining_ = length_;
      header_.clear();
    }
  }
  if (failed_) return fail("Docker's output is not in frames");
  return pieces;
}

}  // namespace minion::docker
