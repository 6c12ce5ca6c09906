#include "executor/server/log_text.h"

namespace minion::executor::server {

std::string LogText::add(const std::vector<docker::Output>& pieces) {
  std::string text;
  for (const docker::Output& piece : pieces) {
    bool& in_line = in_line_.at(static_cast<std::size_t>(piece.stream));
    // Docker cuts a line at every 16 KiB, and puts the time and a space before each part.
    if (piece.begins_frame) in_extra_timestamp_ = timestamps_ && in_line;
    std::string_view bytes = piece.bytes;
    if (in_extra_timestamp_) {
      const std::size_t space = bytes.find(' ');
      if (space == std::string_view::npos) continue;
      bytes.remove_prefix(space + 1);
      in_extra_timestamp_ = false;
    }
    in_line = !bytes.ends_with('\n');
    text += bytes;
  }
  if (std::ssize(text) > room_) text.resize(static_cast<std::size_t>(room_));
  room_ -= std::ssize(text);
  return text;
}

}  // namespace minion::executor::server
