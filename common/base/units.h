// Amounts of CPU and memory, counted in integers, and the Kubernetes quantities that spell them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/id.h"
#include "common/base/result.h"

namespace minion {

// Sums saturate, so that absurd requests stay absurdly large and never wrap into small ones.
template <class Self>
struct Amount {
  std::int64_t count = 0;

  auto operator<=>(const Amount&) const = default;
  friend Self operator+(Self a, Self b) {
    if (__builtin_add_overflow(a.count, b.count, &a.count)) a.count = INT64_MAX;
    return a;
  }
  friend Self operator-(Self a, Self b) { return Self{a.count - b.count}; }
  friend Self& operator+=(Self& a, Self b) { return a = a + b; }
  friend Self& operator-=(Self& a, Self b) { return a = a - b; }
};

struct Millicpu : Amount<Millicpu> {
  constexpr Millicpu() = default;
  constexpr explicit Millicpu(std::int64_t thousandths) : Amount{thousandths} {}
  std::string str() const;  // "250m", "2"
};

struct Bytes : Amount<Bytes> {
  constexpr Bytes() = default;
  constexpr explicit Bytes(std::int64_t bytes) : Amount{bytes} {}
  std::string str() const;  // Exact: "64Mi", "1500"
  std::int64_t mebibytes_rounded_up() const;
};

constexpr Bytes kibibytes(std::int64_t count) {
  return Bytes(count << 10);
}
constexpr Bytes mebibytes(std::int64_t count) {
  return Bytes(count << 20);
}

// A Kubernetes quantity such as "100m", "0.5", "129e6" or "1Gi". Both readings round away from
// zero and saturate, as Kubernetes' do.
struct Quantity {
  std::int64_t units = 0;
  std::int64_t thousandths = 0;

  Millicpu cpu() const { return Millicpu(thousandths); }
  Bytes bytes() const { return Bytes(units); }
  bool operator==(const Quantity&) const = default;
};

Result<Quantity> parse_quantity(std::string_view text);

}  // namespace minion

template <>
struct fmt::formatter<minion::Millicpu> : minion::FormatByStr {};
template <>
struct fmt::formatter<minion::Bytes> : minion::FormatByStr {};
