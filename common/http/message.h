// What the client and the server share: statuses, headers and responses.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

namespace minion::http {

// The statuses that Minion sends or acts on. A peer may send any number, so a message holds an int.
enum Status : int {
  kSwitchingProtocols = 101,
  kOk = 200,
  kAccepted = 202,
  kTemporaryRedirect = 307,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kRequestTimeout = 408,
  kConflict = 409,
  kGone = 410,
  kContentTooLarge = 413,
  kUnprocessableContent = 422,
  kTooManyRequests = 429,
  kHeaderFieldsTooLarge = 431,
  kInternalServerError = 500,
  kNotImplemented = 501,
  kServiceUnavailable = 503,
};

using Headers = std::vector<std::pair<std::string, std::string>>;

// The value of the first header of that name, in any case. Empty if there is none.
std::string find_header(const Headers& headers, std::string_view name);

struct Response {
  int status = 0;
  Headers headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

}  // namespace minion::http
