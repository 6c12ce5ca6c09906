#pragma once

#include <optional>
#include <string>

#include "common/base/result.h"

namespace minion::http {

struct Url {
  std::string scheme;  // In lower case.
  std::string host;    // An IPv6 address is in brackets.
  std::string port;    // The scheme's own, if the URL has none.
  std::string target;  // The path and the query.

  std::string authority() const { return host + ":" + port; }
  std::string str() const { return scheme + "://" + authority() + target; }
};

// Takes an absolute HTTP or HTTPS URL. Its path stays as it is written.
Result<Url> parse_url(const std::string& text);

// Where a reference, such as that of a Location header, leads from `base`. A user's name and a
// fragment are dropped. Gives nothing unless the result is an HTTP or HTTPS URL.
std::optional<Url> resolve_reference(const Url& base, const std::string& reference);

}  // namespace minion::http
