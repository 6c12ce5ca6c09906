#include "executor/server/spdy_headers.h"

#include <optional>

#include <zlib.h>

#include "common/base/strings.h"

namespace minion::executor::server::spdy {
namespace {

// In the dictionary each of these follows its length, as in a block.
constexpr std::string_view kDictionaryWords =
    "options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,"
    "accept-ranges,age,allow,authorization,cache-control,connection,content-base,content-encoding,"
    "content-language,content-length,content-location,content-md5,content-range,content-type,date,"
    "etag,expect,expires,from,host,if-match,if-modified-since,if-none-match,if-range,"
    "if-unmodified-since,last-modified,location,max-forwards,pragma,proxy-authenticate,"
    "proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
    "user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,"
    "public,set-cookie,keep-alive,origin";
constexpr std::string_view kDictionaryTail =
    "100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    "203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request"
    "401 Unauthorized403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented"
    "503 Service UnavailableJan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 "
    "Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMTchunked,text/html,image/png,image/jpg,image/gif,"
    "application/xml,application/xhtml+xml,text/plain,text/javascript,publicprivatemax-age="
    "gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0.";

// The smallest that zlib allows with this dictionary: 15 KiB of state in place of 260.
constexpr int kWindowBits = 11;
constexpr int kMemoryLevel = 1;

Bytef* zlib_bytes(std::string_view bytes) {
  return reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
}

void aim(z_stream& zlib, std::string_view input, std::string& output) {
  zlib.next_in = zlib_bytes(input);
  zlib.avail_in = static_cast<uInt>(input.size());
  zlib.next_out = zlib_bytes(output);
  zlib.avail_out = static_cast<uInt>(output.size());
}

std::string with_length(const std::string& text) {
  return write_number(static_cast<std::uint32_t>(text.size())) + text;
}

std::optional<std::string> take_text(std::string_view& block) {
  if (block.size() < 4) return std::nullopt;
  const std::size_t length = read_number(block.substr(0, 4));
  if (length > block.size() - 4) return std::nullopt;
  std::string text(block.substr(4, length));
  block.remove_prefix(4 + length);
  return text;
}

Result<http::Headers> parse_block(std::string_view block) {
  if (block.size() < 4) return fail("a header block is cut short");
  std::uint32_t count = read_number(block.substr(0, 4));
  block.remove_prefix(4);
  http::Headers headers;
  for (; count > 0; --count) {
    auto name = take_text(block);
    auto value = take_text(block);
    if (!name || !value) return fail("a header block is cut short");
    headers.emplace_back(std::move(*name), std::move(*value));
  }
  return headers;
}

}  // namespace

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::string write_number(std::uint32_t number, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string header_dictionary() {
  std::string dictionary;
  for (const std::string& word : split(kDictionaryWords, ',')) dictionary += with_length(word);
  return dictionary.append(kDictionaryTail);
}

HeaderReader::HeaderReader() : zlib_(std::make_unique<z_stream>()) {
  invariant(inflateInit(zlib_.get()) == Z_OK, "there is memory for zlib");
}

HeaderReader::~HeaderReader() {
  inflateEnd(zlib_.get());
}

Result<http::Headers> HeaderReader::read(std::string_view compressed) {
  std::string block(kLargestBlock + 1, '\0');
  aim(*zlib_, compressed, block);
  int outcome = inflate(zlib_.get(), Z_SYNC_FLUSH);
  if (outcome == Z_NEED_DICT) {
    const std::string dictionary = header_dictionary();
    outcome = inflateSetDictionary(zlib_.get(), zlib_bytes(dictionary),
                                   static_cast<uInt>(dictionary.size()));
    if (outcome == Z_OK) outcome = inflate(zlib_.get(), Z_SYNC_FLUSH);
  }
  if (outcome != Z_OK) return fail("a header block cannot be inflated");
  if (zlib_->avail_out == 0) return fail("a header block is over {} bytes", kLargestBlock);
  block.resize(block.size() - zlib_->avail_out);
  return parse_block(block);
}

HeaderWriter::HeaderWriter() : zlib_(std::make_unique<z_stream>()) {
  invariant(deflateInit2(zlib_.get(), Z_BEST_SPEED, Z_DEFLATED, kWindowBits, kMemoryLevel,
                         Z_DEFAULT_STRATEGY) == Z_OK,
            "there is memory for zlib");
  const std::string dictionary = header_dictionary();
  deflateSetDictionary(zlib_.get(), zlib_bytes(dictionary), static_cast<uInt>(dictionary.size()));
}

HeaderWriter::~HeaderWriter() {
  deflateEnd(zlib_.get());
}

std::string HeaderWriter::write(const http::Headers& headers) {
  std::string block = write_number(static_cast<std::uint32_t>(headers.size()));
  for (const auto& [name, value] : headers) block += with_length(name) + with_length(value);
  constexpr std::size_t kRoomForFlush = 16;
  std::string compressed(deflateBound(zlib_.get(), block.size()) + kRoomForFlush, '\0');
  aim(*zlib_, block, compressed);
  deflate(zlib_.get(), Z_SYNC_FLUSH);
  compressed.resize(compressed.size() - zlib_->avail_out);
  return compressed;
}

}  // namespace minion::executor::server::spdy
