// Decodes one HTTP/1.1 request with Beast's parser. No I/O.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/units.h"
#include "common/http/refusal.h"
#include "common/http/x509.h"

namespace minion::http {

struct ServerRequest {
  std::string method;
  std::string path;  // As it was sent, without the query.
  std::string query;
  Headers headers;
  std::string body;
  // Whom the client's certificate names, or why there is no valid one. Nothing without TLS.
  std::optional<Result<Subject>> certified;
};

class RequestDecoder {
 public:
  // The head is the request line and the headers. Its limit must not be over 64 KiB.
  RequestDecoder(Bytes longest_head, Bytes longest_body);
  RequestDecoder(const RequestDecoder&) = delete;
  ~RequestDecoder();

  // Gives nothing until the request is whole. Do not call it again after a request or a refusal.
  OrRefusal<std::optional<ServerRequest>> feed(std::string_view bytes);

  // The bytes that were fed after the end of the request.
  std::string take_rest() { return std::exchange(unparsed_, {}); }

 private:
  struct Parser;

  // Gives false if the parser needs more bytes.
  OrRefusal<bool> parse_some();

  Bytes longest_head_;
  Bytes longest_body_;
  std::unique_ptr<Parser> parser_;
  std::string unparsed_;
  std::size_t head_size_ = 0;  // How much of the head the parser has taken.
};

}  // namespace minion::http
