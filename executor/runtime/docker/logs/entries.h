// The entries in the files of Docker's log drivers. No I/O.
//
// In `local`, an entry is a protocol buffer between two copies of its length. In `json-file`, which
// the last release left containers to, it is a line of JSON.
#pragma once

#include <optional>
#include <string>

#include "executor/runtime/logs/cri_format.h"

namespace minion::executor::docker {

enum class LogDriver { kLocal, kJsonFile };

// Docker cuts lines into parts of 16 KiB, and in JSON a byte can take six.
constexpr std::size_t kLongestDockerEntry = 128 << 10;

class EntryDecoder {
 public:
  // `has_ended` says that nothing will ever follow the bytes, which must outlive this.
  EntryDecoder(LogDriver driver, std::string_view bytes, bool has_ended)
      : driver_(driver), bytes_(bytes), has_ended_(has_ended) {}

  // Gives nothing if no whole entry is left. The text lasts until the next call. On a full disk
  // Docker writes a part of an entry and later goes on with others, so what is damaged is skipped.
  std::optional<LogEntry> next();
  std::size_t consumed() const { return consumed_; }

 private:
  struct Step {
    std::size_t length = 0;  // Zero if more bytes are needed.
    std::optional<LogEntry> entry;
  };
  static Step decode_local(std::string_view bytes);
  Step decode_json(std::string_view bytes);

  LogDriver driver_;
  std::string_view bytes_;
  bool has_ended_;
  std::size_t consumed_ = 0;
  std::string json_text_;
};

}  // namespace minion::executor::docker
