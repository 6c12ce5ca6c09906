#include "common/http/url.h"

#include <memory>

#include <curl/curl.h>

namespace minion::http {
namespace {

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
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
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

}  // namespace minion::http
