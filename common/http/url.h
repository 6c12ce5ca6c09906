// URLs and their parts, read and escaped by libcurl.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

// An HTTP or HTTPS URL as a person writes it, made fit to have paths appended: the scheme is in
// lower case, and is https if there was none, and no slash is at the end.
Result<std::string> parse_base_url(const std::string& text);

// Where a reference, such as that of a Location header, leads from `base`. A user's name and a
// fragment are dropped. Gives nothing unless the result is an HTTP or HTTPS URL.
std::optional<Url> resolve_reference(const Url& base, const std::string& reference);

struct HostPort {
  std::string host;  // An IPv6 address is without its brackets.
  std::optional<int> port;
};

// Takes "HOST" or "HOST:PORT", with an IPv6 address in brackets, and nothing else.
std::optional<HostPort> parse_host_port(std::string_view text);

// Makes any text one segment of a path, or one value in a query.
std::string escape(std::string_view text);
// Gives nothing if a "%" is not followed by two hexadecimal digits.
std::optional<std::string> unescape(std::string_view text);

using QueryParameters = std::vector<std::pair<std::string, std::string>>;
Result<QueryParameters> parse_query(std::string_view text);
// The value of the first parameter of that name. Empty if there is none.
std::string find_parameter(const QueryParameters& query, std::string_view name);

// Appends the parameters that have a value, escaped.
std::string with_query(std::string url,
                       const std::vector<std::pair<std::string_view, std::string>>& parameters);

}  // namespace minion::http
