// The requests of an httpGet probe or hook, spelled as a kubelet spells them. No I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/http/message.h"
#include "common/http/url.h"

namespace minion::executor {

struct HttpGet {
  http::Url url;
  http::Headers headers;
};

// A kubelet reads `path` as a URL, and keeps only its path and query. If it is no URL, all of it
// is the path.
std::string request_target(std::string_view path);

// Adds the headers that every request has. Fails if a value cannot be sent.
Result<HttpGet> first_request(const http::Url& url, const http::Headers& given,
                              std::string_view user_agent);

// The request that a redirect calls for. Gives nothing for any other answer, or for a redirect to
// another host, which counts as a success.
std::optional<HttpGet> follow_redirect(HttpGet request, const http::Response& answer);

}  // namespace minion::executor
