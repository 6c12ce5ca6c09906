// The ports that a Mesos agent gives to tasks.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

namespace minion::contract {

class PortRanges {
 public:
  // "31000-32000,8080", with or without the brackets that Mesos writes.
  static Result<PortRanges> parse(std::string_view text);

  bool contains(int port) const;
  std::size_t size() const;  // How many ports.
  std::string str() const;
  bool operator==(const PortRanges&) const = default;

 private:
  std::vector<std::pair<int, int>> ranges_;
};

}  // namespace minion::contract
