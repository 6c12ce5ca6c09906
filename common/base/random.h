#pragma once

#include <cstdint>
#include <string>

namespace minion {

// A small seeded generator (SplitMix64) for jitter and choices. Cores take one by reference, so a
// seed replays a run. It is no source of secrets.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  static Random from_entropy();

  std::uint64_t next();
  std::uint64_t below(std::uint64_t bound);  // In [0, bound), for a positive bound.
  std::string hex(std::size_t digits);
  std::string uuid_bytes();  // The 16 bytes of a version 4 UUID.

 private:
  std::uint64_t state_;
};

}  // namespace minion
