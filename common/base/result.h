// Failures are values. Each layer that passes one on adds what it was doing, and to what.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/core.h>

namespace tl {
template <class T, class E>
class [[nodiscard]] expected;
}  // namespace tl

#include <tl/expected.hpp>

namespace minion {

// A layer whose callers act on the kind of a failure lists those kinds in an enum of its own, such
// as kube::Reason. This makes a code of one. The codes of different enums are never equal.
template <class Enum>
requires std::is_enum_v<Enum> std::error_code code_of(Enum kind) {
  struct Category final : std::error_category {
    const char* name() const noexcept override { return "minion"; }
    std::string message(int value) const override { return std::to_string(value); }
  };
  static const Category category;
  // A code of 0 tests as no error.
  return {static_cast<int>(kind) + 1, category};
}

inline std::error_code code_of(std::errc kind) {
  return std::make_error_code(kind);
}

inline std::error_code errno_code(int number) {
  return code_of(std::errc{number});
}

struct Error {
  std::string message;  // For people. A program decides by the code.
  std::error_code code;

  template <class Enum>
  bool is(Enum kind) const {
    return code == code_of(kind);
  }
  bool is_errno(int number) const { return code == errno_code(number); }

  // Gives nothing if the code is not one of that enum's. An errno is a std::errc.
  template <class Enum>
  std::optional<Enum> as() const {
    const std::error_code first = code_of(Enum{});
    if (code.category() != first.category()) return std::nullopt;
    return static_cast<Enum>(code.value() - first.value());
  }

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
