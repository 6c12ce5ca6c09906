// Makes the text that a client gets of the pieces of a Docker log. No I/O.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/docker/frames.h"

namespace minion::executor::server {

class LogText {
 public:
  LogText(bool timestamps, std::optional<std::int64_t> limit_bytes)
      : timestamps_(timestamps), room_(limit_bytes.value_or(INT64_MAX)) {}

  std::string add(const std::vector<docker::Output>& pieces);
  bool full() const { return room_ == 0; }

 private:
  bool timestamps_;
  std::int64_t room_;
  std::array<bool, 2> in_line_{};  // For each stream.
  bool in_extra_timestamp_ = false;
};

}  // namespace minion::executor::server
