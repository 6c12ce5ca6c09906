#include "executor/server/spdy_frames.h"

namespace minion::executor::server::spdy {
namespace {

// A frame begins with a stream's id, or else with kControl, kVersion and its type. Then come a byte
// of flags and three of length.
constexpr std::size_t kHeaderSize = 8;
constexpr std::uint32_t kControl = 0x80000000;
constexpr std::uint32_t kVersion = 3;
constexpr std::uint32_t kFin = 1;
constexpr std::uint32_t kRefusedStream = 3;

enum ControlType : std::uint32_t {
  kSynStream = 1,
  kSynReply = 2,
  kRstStream = 3,
  kPing = 6,
  kGoAway = 7,
  kHeaders = 8,
};

// Between the stream's id and the headers: the associated stream, the priority and a slot.
constexpr std::size_t kSynStreamExtras = 6;

std::string framed(std::uint32_t first_word, bool last, const std::string& body) {
  return write_number(first_word) + write_number(last ? kFin : 0, 1) +
         write_number(static_cast<std::uint32_t>(body.size()), 3) + body;
}

}  // namespace

void Decoder::feed(std::string_view bytes) {
  if (!failure_) buffer_.erase(0, std::exchange(read_, 0)).append(bytes);
}

Result<std::optional<Frame>> Decoder::next() {
  if (failure_) return fail(*failure_);
  auto frame = decode();
  if (!frame) failure_ = frame.error();
  return frame;
}

Result<std::optional<Frame>> Decoder::decode() {
  for (;;) {
    const std::string_view bytes = unread();
    if (data_left_ > 0 && !bytes.empty()) return take_data();
    if (bytes.size() < kHeaderSize) return std::nullopt;
    const std::uint32_t first_word = read_number(bytes.substr(0, 4));
    const bool last = (read_number(bytes.substr(4, 1)) & kFin) != 0;
    const std::size_t length = read_number(bytes.substr(5, 3));

    if ((first_word & kControl) == 0) {
      read_ += kHeaderSize;
      data_ = {.stream = first_word, .last = last};
      data_left_ = length;
      if (length == 0) return data_;
      continue;
    }
    if (const std::uint32_t version = (first_word & ~kControl) >> 16; version != kVersion) {
      return fail("a frame is of SPDY version {}, not {}", version, kVersion);
    }
    if (length > kLargestControlFrame) {
      return fail("a control frame is over {} bytes", kLargestControlFrame);
    }
    if (bytes.size() < kHeaderSize + length) return std::nullopt;
    read_ += kHeaderSize + length;
    auto frame = decode_control(first_word & 0xffff, last, bytes.substr(kHeaderSize, length));
    if (!frame || *frame) return frame;
  }
}

Frame Decoder::take_data() {
  Frame piece = data_;
  piece.data = unread().substr(0, data_left_);
  read_ += piece.data.size();
  data_left_ -= piece.data.size();
  piece.last = data_.last && data_left_ == 0;
  return piece;
}

Result<std::optional<Frame>> Decoder::decode_control(std::uint32_t type, bool last,
                                                     std::string_view body) {
  const std::uint32_t number = read_number(body.substr(0, 4));
  const StreamId stream = number & ~kControl;
  const bool has_headers = type == kSynStream || type == kSynReply || type == kHeaders;
  if (!has_headers && type != kRstStream && type != kPing && type != kGoAway) return std::nullopt;
  const std::size_t fixed = 4 + (type == kSynStream ? kSynStreamExtras : 0);
  if (body.size() < fixed) return fail("a control frame is cut short");

  if (type == kRstStream) return Frame{Frame::Type::kReset, stream};
  if (type == kPing) return Frame{Frame::Type::kPing, number};
  if (type == kGoAway) return Frame{Frame::Type::kGoAway, stream};
  // Even headers that mean nothing here are part of the zlib stream.
  auto headers = headers_.read(body.substr(fixed));
  if (!headers) return fail(headers.error());
  if (type == kHeaders) return Frame{Frame::Type::kData, stream, last};
  return Frame{type == kSynStream ? Frame::Type::kOpen : Frame::Type::kReply, stream, last, "",
               std::move(*headers)};
}

std::string Encoder::encode(const Frame& frame) {
  const auto control = [&frame](ControlType type, const std::string& rest) {
    return framed(kControl | kVersion << 16 | type, frame.last, write_number(frame.stream) + rest);
  };
  switch (frame.type) {
    case Frame::Type::kOpen:
      return control(kSynStream, std::string(kSynStreamExtras, 0) + headers_.write(frame.headers));
    case Frame::Type::kReply: return control(kSynReply, headers_.write(frame.headers));
    case Frame::Type::kReset: return control(kRstStream, write_number(kRefusedStream));
    case Frame::Type::kPing: return control(kPing, "");
    case Frame::Type::kGoAway: return control(kGoAway, write_number(0));
    case Frame::Type::kData: break;
  }
  return framed(frame.stream, frame.last, frame.data);
}

}  // namespace minion::executor::server::spdy
