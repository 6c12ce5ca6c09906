#include "common/http/message.h"

#include <charconv>
#include <memory>

#include <curl/curl.h>

#include "common/base/strings.h"

namespace minion::http {
namespace {

Result<std::string> unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
    if (end - digits.data() != 2) {
      return refusal(400, fmt::format("\"{}\" has a broken escape", printable(text)));
    }
    plain += static_cast<char>(byte);
    at += 2;
  }
  return plain;
}

}  // namespace

std::string find_header(const Headers& headers, std::string_view name) {
  const std::string wanted = to_lower(name);
  for (const auto& [key, value] : headers) {
    if (to_lower(key) == wanted) return value;
  }
  return {};
}

Failure refusal(int status, std::string message) {
  return fail(Error{std::move(message), code_of(Status{status})});
}

int status_of(const Error& error) {
  return static_cast<int>(error.as<Status>().value_or(Status{}));
}

Result<Query> parse_query(std::string_view text) {
  Query query;
  for (const std::string& parameter : split(text, '&')) {
    const std::size_t equals = parameter.find('=');
    auto value = unescape(equals == std::string::npos ? "" : parameter.substr(equals + 1));
    if (!value) return fail(value.error());
    query.emplace_back(parameter.substr(0, equals), std::move(*value));
  }
  return query;
}

std::string find_parameter(const Query& query, std::string_view name) {
  for (const auto& [key, value] : query) {
    if (key == name) return value;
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
