// Decodes one HTTP/1.1 response with Beast's parser, and keeps the boundaries of its chunks. No
// I/O.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/http/message.h"

namespace minion::http {

// Part of a body, or of what follows an upgrade. The flags are false unless the body is chunked.
struct BodyPiece {
  std::string bytes;  // Never empty.
  bool begins_chunk = false;
  bool ends_chunk = false;
};

class ResponseDecoder {
 public:
  ResponseDecoder();
  ResponseDecoder(ResponseDecoder&& other) noexcept;
  ResponseDecoder& operator=(ResponseDecoder&& other) noexcept;
  ~ResponseDecoder();

  // A chunk comes out in as many pieces as it was fed in, so its length costs no memory. After a
  // "101 Switching Protocols" all bytes come out as they are. After a failure every call fails.
  Result<std::vector<BodyPiece>> feed(std::string_view bytes);

  bool has_head() const;
  const Response& head() const;  // With no body.

  // Whether all of the body has come.
  bool is_done() const;
  // Whether the body has neither a length nor chunks, so that it ends when the connection does.
  bool ends_with_connection() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace minion::http
