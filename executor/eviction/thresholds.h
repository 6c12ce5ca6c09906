// The signals of node-pressure eviction, and the value of --eviction-hard. No I/O.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "common/base/result.h"

namespace minion::executor::eviction {

enum class Signal { kMemory, kNodeFs, kNodeFsInodes, kImageFs, kImageFsInodes, kPids };

std::string_view to_string(Signal signal);  // "memory.available"

// A kubelet's defaults, and one for pids, for which a kubelet has none.
constexpr std::string_view kDefaultThresholds =
    "memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<15%,"
    "imagefs.inodesFree<5%,pid.available<10%";

class Thresholds {
 public:
  // As on a kubelet, a signal that the text does not name has no threshold.
  static Result<Thresholds> parse(std::string_view text);

  // How much must stay available, in bytes, inodes or pids. It is zero without a threshold.
  std::int64_t of(Signal signal, std::int64_t capacity) const;

 private:
  struct Value {
    std::int64_t quantity = 0;
    double percent = 0;
  };
  static Result<Value> parse_value(std::string_view text);

  std::map<Signal, Value> values_;
};

}  // namespace minion::executor::eviction
