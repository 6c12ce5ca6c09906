#include "executor/pods/probes/http_request.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Besides letters and digits: what Go's URL library leaves alone when it escapes a path, and what
// it tolerates in one that is escaped already.
constexpr std::string_view kPlainInPath = "-_.~$&+,/:;=@";
constexpr std::string_view kToleratedInPath = "-_.~$&+,/:;=@!'()*[]%";

bool is_letter_digit_or(std::string_view others, char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.find(c) != kNowhere;
}

bool has_only(std::string_view others, std::string_view text) {
  return std::all_of(text.begin(), text.end(),
                     [&](char c) { return is_letter_digit_or(others, c); });
}

bool is_control(char c) {
  return std::iscntrl(static_cast<unsigned char>(c)) != 0;
}

template <class IsPlain>
std::string escape_unless(IsPlain is_plain, std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped +=
        is_plain(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

std::string escape_path(std::string_view path) {
  const auto is_plain = [](char c) { return is_letter_digit_or(kPlainInPath, c); };
  return escape_unless(is_plain, path);
}

// What follows the scheme and the host, if there are any.
std::string_view without_origin(std::string_view url) {
  const std::size_t colon = url.find(':');
  const bool has_scheme =
      colon != kNowhere && std::isalpha(static_cast<unsigned char>(url[0])) != 0 &&
      has_only("+-.", url.substr(0, colon)) && url.substr(colon).starts_with(":/");
  if (has_scheme) url.remove_prefix(colon + 1);
  if (!url.starts_with("//") || (!has_scheme && url.starts_with("///"))) return url;
  return url.substr(std::min(url.find_first_of("/?", 2), url.size()));
}

std::optional<std::string> path_and_query(std::string_view url) {
  const std::size_t fragment = std::min(url.find('#'), url.size());
  if (!http::unescape(url.substr(fragment))) return std::nullopt;
  url = without_origin(url.substr(0, fragment));
  const std::string_view path = url.substr(0, url.find('?'));
  const auto plain_path = http::unescape(path);
  if (!plain_path || std::any_of(url.begin(), url.end(), is_control)) return std::nullopt;
  // Go sends any query as it is, but a space would break the request line.
  const auto is_visible = [](char c) { return std::isgraph(static_cast<unsigned char>(c)) != 0; };
  return (has_only(kToleratedInPath, path) ? std::string(path) : escape_path(*plain_path)) +
         escape_unless(is_visible, url.substr(path.size()));
}

// "x-api-KEY" becomes "X-Api-Key".
std::string canonical_header_name(std::string_view given) {
  std::string name = to_lower(given);
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (at == 0 || name[at - 1] == '-') {
      name[at] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[at])));
    }
  }
  return name;
}

}  // namespace

std::string request_target(std::string_view path) {
  const std::string target = path_and_query(path).value_or(escape_path(path));
  return target.starts_with('/') ? target : "/" + target;
}

Result<HttpGet> first_request(const http::Url& url, const http::Headers& given,
                              std::string_view user_agent) {
  // libcurl sends no header, not even its own, for one whose value is a space.
  constexpr const char* kOmitted = " ";
  http::Headers headers;
  std::set<std::string> seen;
  for (const auto& [spelling, text] : given) {
    const std::string name = canonical_header_name(spelling);
    if (std::any_of(text.begin(), text.end(), [](char c) { return c != '\t' && is_control(c); })) {
      return fail("invalid header field value for \"{}\"", printable(name));
    }
    const std::string value(trim(text));
    const bool is_first = seen.insert(name).second;
    // These would tell of a body, and there is none.
    if (name == "Content-Length" || name == "Transfer-Encoding" || name == "Trailer") continue;
    if (name == "Host" && (!is_first || value.empty())) continue;
    if (name == "User-Agent" && !is_first) continue;
    const bool omitted = value.empty() && (name == "Accept" || name == "User-Agent");
    headers.emplace_back(name, omitted ? kOmitted : value);
  }
  if (!seen.contains("User-Agent")) headers.emplace_back("User-Agent", user_agent);
  // libcurl's own would leave out a port that is the scheme's usual one.
  if (http::find_header(headers, "Host").empty()) headers.emplace_back("Host", url.authority());
  headers.emplace_back("Connection", "close");
  return HttpGet{url, std::move(headers)};
}

std::optional<HttpGet> follow_redirect(HttpGet request, const http::Response& answer) {
  const std::set<int> redirects{301, 302, 303, 307, 308};
  const std::string location = http::find_header(answer.headers, "Location");
  if (!redirects.contains(answer.status) || location.empty()) return std::nullopt;
  const auto next = http::resolve_reference(request.url, location);
  // Both go through one parser, which has its own spelling for an address.
  const auto here = http::resolve_reference(request.url, "");
  if (!next || !here || next->host != here->host) return std::nullopt;
  // The Host header goes along only where the server has not named a host itself.
  if (without_origin(location) != location) {
    std::erase_if(request.headers, [](const auto& header) { return header.first == "Host"; });
  }
  request.url = *next;
  request.url.target = request_target(next->str());
  return request;
}

}  // namespace minion::executor
