// SPDY's header blocks. All those that go one way on a connection are one zlib stream. No I/O.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/http/message.h"

struct z_stream_s;

namespace minion::executor::server::spdy {

// SPDY's integers have their highest byte first.
std::uint32_t read_number(std::string_view bytes);
std::string write_number(std::uint32_t number, std::size_t size = 4);

// zlib's preset dictionary for both directions, from section 2.6.10.1 of the SPDY/3.1 draft.
std::string header_dictionary();

class HeaderReader {
 public:
  static constexpr std::size_t kLargestBlock = 8 * 1024;  // Once inflated.

  HeaderReader();
  ~HeaderReader();
  Result<http::Headers> read(std::string_view compressed);

 private:
  std::unique_ptr<z_stream_s> zlib_;
};

class HeaderWriter {
 public:
  HeaderWriter();
  ~HeaderWriter();
  std::string write(const http::Headers& headers);

 private:
  std::unique_ptr<z_stream_s> zlib_;
};

}  // namespace minion::executor::server::spdy
