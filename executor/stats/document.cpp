#include "executor/stats/document.h"

namespace minion::executor::stats {

void Document::append(std::string text) {
  append(1, [whole = std::move(text)](std::size_t /*number*/, std::string& out) { out += whole; });
}

void Document::append(std::size_t parts, WritePart write) {
  if (parts > 0) sections_.push_back({parts, std::move(write)});
}

std::string Document::read(std::size_t enough) {
  std::string text;
  while (section_ < sections_.size() && text.size() < enough) {
    sections_[section_].write(part_, text);
    if (++part_ < sections_[section_].parts) continue;
    ++section_;
    part_ = 0;
  }
  return text;
}

}  // namespace minion::executor::stats
