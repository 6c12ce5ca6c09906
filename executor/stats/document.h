// A long text that is written a little at a time, so that it is never in memory as a whole. A full
// node's /metrics/cadvisor has several megabytes. No I/O.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace minion::executor::stats {

class Document {
 public:
  // Appends the part with that number to the text.
  using WritePart = std::function<void(std::size_t number, std::string& text)>;

  void append(std::string text);
  void append(std::size_t parts, WritePart write);

  // Gives the next parts, until they fill `enough` bytes. It gives nothing after the last.
  std::string read(std::size_t enough);

 private:
  struct Section {
    std::size_t parts = 0;
    WritePart write;
  };

  std::vector<Section> sections_;
  std::size_t section_ = 0;
  std::size_t part_ = 0;
};

}  // namespace minion::executor::stats
