#include "common/http/url.h"

#include <memory>

#include <curl/curl.h>

namespace minion::http {

std::optional<Url> resolve_reference(const Url& base, const std::string& reference) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const auto follow = [&](const std::string& text) {
    return curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE) == CURLUE_OK;
  };
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  // libcurl takes a reference that is only a fragment for a file's name.
  const std::string wanted = reference.substr(0, reference.find('#'));
  if (!url || !follow(base.str()) || (!wanted.empty() && !follow(wanted))) return std::nullopt;
  const std::string query = part(CURLUPART_QUERY);
  Url resolved{part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT),
               part(CURLUPART_PATH) + (query.empty() ? "" : "?" + query)};
  if (resolved.scheme != "http" && resolved.scheme != "https") return std::nullopt;
  return resolved;
}

}  // namespace minion::http
