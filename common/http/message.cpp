#include "common/http/message.h"

#include <memory>

#include <curl/curl.h>

#include "common/base/result.h"
#include "common/base/strings.h"

namespace minion::http {

std::string find_header(const Headers& headers, std::string_view name) {
  const std::string wanted = to_lower(name);
  for (const auto& [key, value] : headers) {
    if (to_lower(key) == wanted) return value;
  }
  return {};
}

std::string escape(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  invariant(escaped != nullptr, "there is memory to escape a URL");
  return escaped.get();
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
