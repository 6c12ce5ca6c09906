#include "common/base/random.h"

#include <unistd.h>

#include "common/base/result.h"

namespace minion {

Random Random::from_entropy() {
  std::uint64_t seed = 0;
  invariant(getentropy(&seed, sizeof seed) == 0, "the kernel gives random bytes");
  return Random(seed);
}

std::uint64_t Random::next() {
  std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

std::uint64_t Random::below(std::uint64_t bound) {
  invariant(bound > 0, "there is something to choose from");
  return next() % bound;
}

std::string Random::hex(std::size_t digits) {
  std::string text(digits, '0');
  for (char& digit : text) digit = "0123456789abcdef"[below(16)];
  return text;
}

std::string Random::uuid_bytes() {
  std::string bytes(16, '\0');
  for (char& byte : bytes) byte = static_cast<char>(next());
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  return bytes;
}

}  // namespace minion
