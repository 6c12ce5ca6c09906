#include "common/docker/frames.h"

#include <charconv>

namespace minion::docker {
namespace {

// The stream, three zeros, and the length with its highest byte first.
constexpr std::size_t kFrameHeaderSize = 8;
constexpr unsigned char kStdoutFrame = 1;
constexpr unsigned char kDaemonErrorFrame = 3;
constexpr std::size_t kLongestChunkHeader = 10;

std::string_view take_front(std::string_view& bytes, std::size_t most) {
  const std::string_view front = bytes.substr(0, most);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

Result<std::vector<Output>> OutputDecoder::feed(std::string_view bytes) {
  std::vector<Output> pieces;
  while (!bytes.empty() && !failed_) {
    if (framing_ == Framing::kNone) {
      pieces.push_back({.bytes = std::string(take_front(bytes, bytes.size()))});
    } else if (remaining_ > 0) {
      const std::string_view piece = take_front(bytes, remaining_);
      pieces.push_back(
          {stream_, std::string(piece), remaining_ == length_, remaining_ == piece.size()});
      remaining_ -= piece.size();
    } else if (framing_ == Framing::kMultiplexed) {
      read_multiplexed_header(bytes);
    } else {
      read_chunk_header(bytes);
    }
  }
  if (failed_) return fail("Docker's output is not in frames");
  return pieces;
}

void OutputDecoder::read_multiplexed_header(std::string_view& bytes) {
  header_ += take_front(bytes, kFrameHeaderSize - header_.size());
  if (header_.size() < kFrameHeaderSize) return;
  const auto kind = static_cast<unsigned char>(header_[0]);
  failed_ = kind > kDaemonErrorFrame || header_.find_first_not_of('\0', 1) < 4;
  stream_ = kind <= kStdoutFrame ? Output::Stream::kStdout : Output::Stream::kStderr;
  length_ = 0;
  for (const char byte : header_.substr(4))
    length_ = length_ << 8 | static_cast<unsigned char>(byte);
  remaining_ = length_;
  header_.clear();
}

// A line with the length in hexadecimal. The empty line that ends a chunk counts as a length of 0.
void OutputDecoder::read_chunk_header(std::string_view& bytes) {
  header_ += take_front(bytes, 1);
  failed_ = header_.size() > kLongestChunkHeader;
  if (!header_.ends_with("\r\n")) return;
  length_ = 0;
  const char* end = header_.data() + header_.size() - 2;
  failed_ |= std::from_chars(header_.data(), end, length_, 16).ptr != end;
  remaining_ = length_;
  header_.clear();
}

}  // namespace minion::docker
