// Failures are values. Each layer that passes one on adds what it was doing, and to what.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace tl {
template <class T, class E>
class [[nodiscard]] expected;
}  // namespace tl

#include <tl/expected.hpp>

namespace minion {

struct Error {
  std::string message;
  int http_status = 0;   // Set when a server answered with a refusal.
  int system_error = 0;  // The errno, when a system call failed.

  bool operator==(const Error&) const = default;
};

template <class T = void>
using Result = tl::expected<T, Error>;

// Converts to a failed Result of any type.
using Failure = tl::unexpected<Error>;

namespace detail {
Failure fail_within(Error cause, std::string_view context);
Failure fail_errno(fmt::string_view format, fmt::format_args args);
}  // namespace detail

// return fail("port {} is taken", port);
template <class... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::vformat(format, fmt::make_format_args(args...))});
}

// return fail(result.error());
inline Failure fail(Error cause) {
  return Failure(std::move(cause));
}

// return fail(result.error(), "reading {}", path);    gives "reading PATH: CAUSE"
template <class... Args>
Failure fail(Error cause, fmt::format_string<Args...> format, Args&&... args) {
  return detail::fail_within(std::move(cause),
                             fmt::vformat(format, fmt::make_format_args(args...)));
}

// return fail_errno("cannot open {}", path);    gives "cannot open PATH: Permission denied"
template <class... Args>
Failure fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  return detail::fail_errno(format, fmt::make_format_args(args...));
}

// Ends the process over a broken invariant of our own. Never for the state of the outside world.
void invariant(bool holds, std::string_view what);

}  // namespace minion
