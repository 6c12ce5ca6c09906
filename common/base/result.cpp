#include "common/base/result.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace minion {

Failure detail::fail_within(Error cause, std::string_view context) {
  cause.message = fmt::format("{}: {}", context, cause.message);
  return Failure(std::move(cause));
}

Failure detail::fail_errno(fmt::string_view format, fmt::format_args args) {
  const int code = errno;
  return fail_within({.message = std::strerror(code), .code = errno_code(code)},
                     fmt::vformat(format, args));
}

void invariant(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "internal error, please report it: expected that {}\n", what);
  std::abort();
}

}  // namespace minion
