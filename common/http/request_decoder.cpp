#include "common/http/request_decoder.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace minion::http {
namespace {

namespace beast = boost::beast::http;

// Beast waits without a limit for the end of a chunk's header or of the trailers, and throws on a
// field of 64 KiB. So after the head it is shown no more than this at a time.
constexpr std::size_t kLongestChunkHeader = 16 << 10;

ServerRequest to_request(beast::request<beast::string_body> message) {
  const std::string target(message.target());
  const std::size_t mark = target.find('?');
  ServerRequest request{.method = std::string(message.method_string()),
                        .path = target.substr(0, mark),
                        .query = mark == std::string::npos ? "" : target.substr(mark + 1),
                        .body = std::move(message.body())};
  for (const auto& field : message) {
    request.headers.emplace_back(field.name_string(), field.value());
  }
  return request;
}

}  // namespace

struct RequestDecoder::Parser {
  beast::request_parser<beast::string_body> beast;
};

RequestDecoder::RequestDecoder(Bytes longest_head, Bytes longest_body)
    : longest_head_(longest_head),
      longest_body_(longest_body),
      parser_(std::make_unique<Parser>()) {
  invariant(longest_head <= kibibytes(64), "Beast can hold any field of a request's head");
  parser_->beast.header_limit(static_cast<std::uint32_t>(longest_head.count));
  parser_->beast.body_limit(static_cast<std::uint64_t>(longest_body.count));
}

RequestDecoder::~RequestDecoder() = default;

OrRefusal<std::optional<ServerRequest>> RequestDecoder::feed(std::string_view bytes) {
  unparsed_ += bytes;
  while (!parser_->beast.is_done()) {
    const auto advanced = parse_some();
    if (!advanced) return refuse(advanced.error());
    if (!*advanced) return std::nullopt;
  }
  return to_request(parser_->beast.release());
}

OrRefusal<bool> RequestDecoder::parse_some() {
  auto& parser = parser_->beast;
  const bool in_head = !parser.is_header_done();
  // Beast 1.81 fails an assertion if it is given only part of an empty chunked body.
  const std::size_t least = !in_head && parser.chunked() ? std::string_view("0\r\n\r\n").size() : 1;
  if (unparsed_.size() < least) return false;

  // Beast's own limit on the head starts anew with each field that it has taken.
  const std::size_t most =
      in_head ? static_cast<std::size_t>(longest_head_.count) - head_size_ : kLongestChunkHeader;
  const std::size_t shown = std::min(unparsed_.size(), most);
  boost::system::error_code error;
  const std::size_t used = parser.put(boost::asio::buffer(unparsed_.data(), shown), error);
  unparsed_.erase(0, used);
  if (in_head) head_size_ += used;

  const bool needs_more = error == beast::error::need_more;
  if (error == beast::error::header_limit || (in_head && needs_more && shown == most)) {
    return refuse(kHeaderFieldsTooLarge, "the request's head is over {}", longest_head_);
  }
  if (error == beast::error::body_limit || (needs_more && used == 0 && shown == most)) {
    return refuse(kContentTooLarge, "the request's body is over {}", longest_body_);
  }
  if (error && !needs_more) {
    return refuse(kBadRequest, "this is not an HTTP request: {}", error.message());
  }
  return used > 0;
}

}  // namespace minion::http
