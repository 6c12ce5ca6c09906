#include "common/net/ipv4.h"

#include <arpa/inet.h>

#include "common/base/strings.h"

namespace minion {
namespace {

std::uint32_t host_bits(std::int64_t length) {
  return static_cast<std::uint32_t>((std::uint64_t{1} << (32 - length)) - 1);
}

}  // namespace

std::optional<Ipv4> Ipv4::parse(const std::string& text) {
  in_addr parsed{};
  if (inet_pton(AF_INET, text.c_str(), &parsed) != 1) return std::nullopt;
  return Ipv4{ntohl(parsed.s_addr)};
}

bool Ipv4::is_ordinary() const {
  const std::uint32_t first = bits >> 24;
  return first != 0 && first != 127 && first < 224 && bits >> 16 != (169 << 8 | 254);
}

std::string Ipv4::str() const {
  return fmt::format("{}.{}.{}.{}", bits >> 24, bits >> 16 & 255, bits >> 8 & 255, bits & 255);
}

std::optional<Subnet> Subnet::parse(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) return std::nullopt;
  const auto ip = Ipv4::parse(parts[0]);
  const auto bits = parse_integer(parts[1]);
  if (!ip || !bits || *bits < 0 || *bits > 32) return std::nullopt;
  return around(*ip, static_cast<std::uint8_t>(*bits));
}

Subnet Subnet::around(Ipv4 ip, std::uint8_t length) {
  return {{ip.bits & ~host_bits(length)}, length};
}

Ipv4 Subnet::last() const {
  return {first.bits | host_bits(length)};
}

bool Subnet::overlaps(const Subnet& other) const {
  return first <= other.last() && other.first <= last();
}

std::string Subnet::str() const {
  return fmt::format("{}/{}", first, length);
}

}  // namespace minion
