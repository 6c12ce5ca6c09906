#include "common/http/client_connection.h"

#include <cerrno>
#include <sstream>

#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/base/strings.h"
#include "common/http/client.h"

namespace minion::http {
namespace {

Result<std::string> serialize_request(const Request& request) {
  const auto url = parse_url(request.url);
  if (!url) return fail(url.error());
  boost::beast::http::request<boost::beast::http::string_body> message;
  message.method_string(request.method);
  message.target(url->target);
  message.set("Host", url->authority());
  message.set("User-Agent", "minion");
  for (const auto& [name, value] : request.headers) {
    if ((name + value).find_first_of("\r\n") != std::string::npos) {
      return fail("the header {} holds a line break", printable(name));
    }
    message.insert(name, value);
  }
  if (find_header(request.headers, "Connection").empty()) message.keep_alive(false);
  message.body() = request.body;
  message.prepare_payload();
  std::ostringstream text;
  text << message;
  return text.str();
}

Failure closed_before(std::string_view what) {
  return fail(Error{fmt::format("the connection closed before {}", what), errno_code(ECONNRESET)});
}

}  // namespace

Task<Result<>> ClientConnection::send_request(const Request& request) {
  auto text = serialize_request(request);
  if (!text) co_return fail(text.error());
  const auto sent = co_await socket_->write(std::move(*text));
  if (!sent) co_return sent;
  while (!decoder_.has_head()) {
    const auto open = co_await receive();
    if (!open) co_return fail(open.error());
    if (!*open) co_return closed_before("an answer");
  }
  response_ = decoder_.head();
  if (response_.ok() || response_.status == kSwitchingProtocols) co_return Result<>();
  for (;;) {
    const auto pieces = co_await read();
    if (!pieces) co_return fail(pieces.error());
    if (pieces->empty()) co_return Result<>();
    for (const BodyPiece& piece : *pieces) response_.body += piece.bytes;
    if (std::ssize(response_.body) > request.max_body.count) {
      co_return fail("the answer is larger than {}", request.max_body);
    }
  }
}

Task<Result<std::vector<BodyPiece>>> ClientConnection::read() {
  while (unread_.empty() && !decoder_.is_done()) {
    const auto open = co_await receive();
    if (!open) co_return fail(open.error());
    if (*open) continue;
    if (decoder_.ends_with_connection()) break;
    co_return closed_before("the end of the answer");
  }
  co_return std::exchange(unread_, {});
}

Task<Result<bool>> ClientConnection::receive() {
  const auto bytes = co_await socket_->read();
  if (!bytes) co_return fail(bytes.error());
  auto pieces = decoder_.feed(*bytes);
  if (!pieces) co_return fail(pieces.error());
  unread_ = std::move(*pieces);
  co_return !bytes->empty();
}

}  // namespace minion::http
