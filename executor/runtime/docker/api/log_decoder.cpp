#include "executor/runtime/docker/api/log_decoder.h"

#include <cctype>

namespace minion::executor::docker::api {
namespace {

constexpr std::size_t kLongestLogEntry = 16 << 10;

}  // namespace

std::string LogDecoder::add(const std::vector<Output>& pieces) {
  std::string text;
  for (const Output& piece : pieces) add(piece, text);
  return text;
}

void LogDecoder::add(const Output& piece, std::string& text) {
  Place& place = places_.at(static_cast<std::size_t>(piece.stream));
  std::string_view bytes = piece.bytes;
  if (piece.begins_frame) {
    if (place == Place::kAfterFragment) {
      text += '\n';
      place = Place::kLineStart;
    }
    // Docker's own complaints have none.
    in_timestamp_ = std::isdigit(static_cast<unsigned char>(bytes.front())) != 0;
    entry_size_ = 0;
  }
  if (in_timestamp_) {
    const std::size_t space = bytes.find(' ');
    in_timestamp_ = space == std::string_view::npos;
    const std::string_view timestamp = in_timestamp_ ? bytes : bytes.substr(0, space + 1);
    if (timestamps_ && place == Place::kLineStart) text += timestamp;
    bytes.remove_prefix(timestamp.size());
  }
  text += bytes;
  entry_size_ += bytes.size();
  if (!piece.ends_frame) return;

  if (bytes.ends_with('\n')) {
    place = Place::kLineStart;
  } else if (entry_size_ >= kLongestLogEntry || !restore_newlines_) {
    place = Place::kInLongLine;
  } else if (place == Place::kInLongLine) {
    text += '\n';
    place = Place::kLineStart;
  } else {
    place = Place::kAfterFragment;
  }
}

}  // namespace minion::executor::docker::api
