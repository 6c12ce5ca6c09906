// A server's decision not to serve a request.
//
// A Refusal is not an Error, and neither converts to the other. So the failure of something that a
// handler calls reaches the client only where the handler has chosen a status and words for it.
#pragma once

#include "common/http/message.h"

namespace minion::http {

struct Refusal {
  Status status = kInternalServerError;
  std::string message;  // The client reads this.

  bool operator==(const Refusal&) const = default;
};

template <class T = void>
using OrRefusal = tl::expected<T, Refusal>;

// return refuse(kNotFound, "there is no pod {}", name);
template <class... Args>
tl::unexpected<Refusal> refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Refusal{status, fmt::vformat(format, fmt::make_format_args(args...))});
}

// return refuse(result.error());
inline tl::unexpected<Refusal> refuse(Refusal refusal) {
  return tl::unexpected(std::move(refusal));
}

}  // namespace minion::http
