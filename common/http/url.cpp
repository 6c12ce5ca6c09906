#include "common/http/url.h"

#include <algorithm>
#include <memory>

#include <curl/curl.h>

#include "common/base/strings.h"

namespace minion::http {
namespace {

using CurlString = std::unique_ptr<char, void (*)(void*)>;

// One of libcurl's URL handles.
class UrlParser {
 public:
  UrlParser() { invariant(handle_ != nullptr, "there is memory to parse a URL"); }

  // A second call takes its text as a reference from the first URL.
  Result<> parse(const std::string& text, unsigned flags) {
    if (text.find('\0') != std::string::npos) return fail("a URL cannot hold a zero byte");
    const CURLUcode code = curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), flags);
    if (code != CURLUE_OK) return fail("{}", curl_url_strerror(code));
    return {};
  }

  // Empty if the URL has no such part.
  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(handle_.get(), which, &text, flags);
    const CurlString owned(text, curl_free);
    return text != nullptr ? text : "";
  }

  Result<Url> http_url() const {
    const std::string query = part(CURLUPART_QUERY);
    Url url{part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT, CURLU_DEFAULT_PORT),
            part(CURLUPART_PATH) + (query.empty() ? "" : "?" + query)};
    if (url.scheme != "http" && url.scheme != "https") return fail("it is not an HTTP URL");
    return url;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace

Result<Url> parse_url(const std::string& text) {
  UrlParser parser;
  if (auto parsed = parser.parse(text, CURLU_PATH_AS_IS); !parsed) return fail(parsed.error());
  return parser.http_url();
}

Result<std::string> parse_base_url(const std::string& text) {
  // libcurl would skip the third slash, and take the start of the path for the host.
  if (text.find(":///") != std::string::npos) return fail("it has no host");
  UrlParser parser;
  const auto url = parser.parse(text, CURLU_PATH_AS_IS | CURLU_DEFAULT_SCHEME).and_then([&] {
    return parser.http_url();
  });
  if (!url) return fail(url.error());
  std::string base = parser.part(CURLUPART_URL);
  while (base.ends_with('/')) base.pop_back();
  return base;
}

std::optional<Url> resolve_reference(const Url& base, const std::string& reference) {
  UrlParser parser;
  if (!parser.parse(base.str(), CURLU_ALLOW_SPACE)) return std::nullopt;
  // libcurl takes a reference that is only a fragment for a file's name.
  const std::string wanted = reference.substr(0, reference.find('#'));
  if (!wanted.empty() && !parser.parse(wanted, CURLU_ALLOW_SPACE)) return std::nullopt;
  auto resolved = parser.http_url();
  if (!resolved) return std::nullopt;
  return std::move(*resolved);
}

std::optional<HostPort> parse_host_port(std::string_view text) {
  if (text.find_first_of("/?#@") != std::string_view::npos || text.ends_with(':'))
    return std::nullopt;
  UrlParser parser;
  if (!parser.parse(fmt::format("http://{}/", text), 0)) return std::nullopt;
  HostPort parsed{parser.part(CURLUPART_HOST)};
  if (parsed.host.starts_with('[')) parsed.host = parsed.host.substr(1, parsed.host.size() - 2);
  if (const auto port = parse_integer(parser.part(CURLUPART_PORT)))
    parsed.port = static_cast<int>(*port);
  if (parsed.host.empty()) return std::nullopt;
  return parsed;
}

std::string escape(std::string_view text) {
  if (text.empty()) return {};
  const CurlString escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                           curl_free);
  invariant(escaped != nullptr, "there is memory to escape a URL");
  return escaped.get();
}

std::optional<std::string> unescape(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const CurlString plain(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  invariant(plain != nullptr, "there is memory to unescape a URL");
  // libcurl leaves a broken escape as it is, while each good one makes the text two bytes shorter.
  if (size != std::ssize(text) - 2 * std::ranges::count(text, '%')) return std::nullopt;
  return std::string(plain.get(), static_cast<std::size_t>(size));
}

Result<QueryParameters> parse_query(std::string_view text) {
  QueryParameters query;
  for (const std::string& parameter : split(text, '&')) {
    const std::size_t equals = parameter.find('=');
    const std::string given = equals == std::string::npos ? "" : parameter.substr(equals + 1);
    std::string spaced = given;
    std::ranges::replace(spaced, '+', ' ');
    auto value = unescape(spaced);
    if (!value) return fail("\"{}\" has a broken escape", printable(given));
    query.emplace_back(parameter.substr(0, equals), std::move(*value));
  }
  return query;
}

std::string find_parameter(const QueryParameters& query, std::string_view name) {
  for (const auto& [key, value] : query) {
    if (key == name) return value;
  }
  return {};
}

std::string with_query(std::string url,
                       const std::vector<std::pair<std::string_view, std::string>>& parameters) {
  for (const auto& [name, value] : parameters) {
    if (value.empty()) continue;
    url +=
        fmt::format("{}{}={}", url.find('?') == std::string::npos ? '?' : '&', name, escape(value));
  }
  return url;
}

}  // namespace minion::http
