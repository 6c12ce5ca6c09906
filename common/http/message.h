#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"

namespace minion::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first header of that name, in any case, or nothing.
std::string find_header(const Headers& headers, std::string_view name);

struct Response {
  int status = 0;
  Headers headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

// The code of an error with which a server's handler refuses a request.
enum class Status : int {};

// An error that is to be the reply.
Failure refusal(int status, std::string message);
// Zero if the error is not a refusal.
int status_of(const Error& error);

using Query = std::vector<std::pair<std::string, std::string>>;
Result<Query> parse_query(std::string_view text);
// The first of that name, or nothing.
std::string find_parameter(const Query& query, std::string_view name);

// Makes any text one segment of a path, or one value in a query.
std::string escape(std::string_view text);

// Appends the parameters that have a value, escaped.
std::string with_query(std::string url,
                       const std::vector<std::pair<std::string_view, std::string>>& parameters);

}  // namespace minion::http
