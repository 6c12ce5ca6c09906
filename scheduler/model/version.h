#pragma once

#include <compare>
#include <optional>
#include <string_view>

namespace minion::scheduler {

// A release of Mesos or Kubernetes, without its patch level.
struct Release {
  int major = 0;
  int minor = 0;

  // "1.11.0" or "v1.34.3-rc.1".
  static std::optional<Release> parse(std::string_view text);

  auto operator<=>(const Release&) const = default;
};

constexpr Release kOldestMesos{1, 10};
constexpr Release kOldestKubernetes{1, 34};

}  // namespace minion::scheduler
