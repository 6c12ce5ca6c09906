#include "executor/runtime/docker/api/frames.h"

#include <algorithm>
#include <iterator>

namespace minion::executor::docker::api {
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
    if (framing_ == Framing::kNone) {
      pieces.push_back({.bytes = std::string(take_front(bytes, bytes.size()))});
    } else if (remaining_ > 0) {
      const std::string_view piece = take_front(bytes, remaining_);
      pieces.push_back(
          {stream_, std::string(piece), remaining_ == length_, remaining_ == piece.size()});
      remaining_ -= piece.size();
    } else {
      read_header(bytes);
    }
  }
  if (failed_) return fail("Docker's output is not in frames");
  return pieces;
}

Result<std::vector<Output>> OutputDecoder::feed_body(std::vector<http::BodyPiece> body) {
  std::vector<Output> pieces;
  for (http::BodyPiece& piece : body) {
    if (framing_ == Framing::kNone) {
      in_chunk_ = (in_chunk_ || piece.begins_chunk) && !piece.ends_chunk;
      pieces.push_back(
          {Output::Stream::kStdout, std::move(piece.bytes), piece.begins_chunk, piece.ends_chunk});
    } else {
      auto decoded = feed(piece.bytes);
      if (!decoded) return decoded;
      std::ranges::move(*decoded, std::back_inserter(pieces));
    }
  }
  return pieces;
}

void OutputDecoder::read_header(std::string_view& bytes) {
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

}  // namespace minion::executor::docker::api
