#include "common/http/response_decoder.h"

#include <limits>
#include <optional>

#include <boost/beast/http/basic_parser.hpp>

namespace minion::http {

class ResponseDecoder::Parser final : public boost::beast::http::basic_parser<false> {
 public:
  Parser() {
    header_limit(kLongestHead);
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  Result<std::vector<BodyPiece>> feed(std::string_view bytes) {
    unparsed_ += bytes;
    std::string_view rest = unparsed_;
    while (!rest.empty() && !failure_ && !is_done()) {
      const std::size_t used = parse_some(rest);
      if (used == 0) break;
      rest.remove_prefix(used);
    }
    if (failure_) return fail("the answer is not HTTP: {}", *failure_);
    if (is_upgraded() && !rest.empty()) pieces_.push_back({std::string(rest)});
    // A new string, so that an idle stream does not keep the memory of its largest read.
    std::string(is_done() ? "" : rest).swap(unparsed_);
    return std::exchange(pieces_, {});
  }

  const Response& head() const { return head_; }
  bool is_upgraded() const { return is_done() && head_.status == kSwitchingProtocols; }

 private:
  using Code = boost::system::error_code;
  using Text = boost::beast::string_view;

  static constexpr std::uint32_t kLongestHead = 16 * 1024;

  std::size_t parse_some(std::string_view bytes) {
    // Beast 1.81 fails an assertion if it is given only part of an empty chunked body.
    constexpr std::string_view kEmptyBody = "0\r\n\r\n";
    const bool before_first_chunk = is_header_done() && chunked() && !chunk_size_;
    if (before_first_chunk && bytes.size() < kEmptyBody.size()) return 0;
    // Beast would wait without a limit for the end of a chunk's header.
    bytes = bytes.substr(0, kLongestHead);
    Code code;
    const std::size_t used = put(boost::asio::buffer(bytes.data(), bytes.size()), code);
    if (code && code != boost::beast::http::error::need_more) {
      failure_ = code.message();
    } else if (used == 0 && bytes.size() == kLongestHead) {
      failure_ = "a header is too long";
    }
    return used;
  }

  void on_response_impl(int status, Text /*reason*/, int /*version*/, Code& /*code*/) override {
    head_.status = status;
  }

  void on_field_impl(boost::beast::http::field /*known*/, Text name, Text value,
                     Code& /*code*/) override {
    if (!is_header_done()) head_.headers.emplace_back(name, value);  // Otherwise it is a trailer.
  }

  std::size_t on_body_impl(Text body, Code& /*code*/) override {
    pieces_.push_back({std::string(body)});
    return body.size();
  }

  void on_chunk_header_impl(std::uint64_t size, Text /*extensions*/, Code& /*code*/) override {
    chunk_size_ = size;
  }

  std::size_t on_chunk_body_impl(std::uint64_t remaining, Text body, Code& /*code*/) override {
    pieces_.push_back({std::string(body), remaining == chunk_size_, remaining == body.size()});
    return body.size();
  }

  void on_request_impl(boost::beast::http::verb /*known*/, Text /*method*/, Text /*target*/,
                       int /*version*/, Code& /*code*/) override {}
  void on_header_impl(Code& /*code*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         Code& /*code*/) override {}
  void on_finish_impl(Code& /*code*/) override {}

  Response head_;
  std::string unparsed_;
  std::optional<std::uint64_t> chunk_size_;
  std::vector<BodyPiece> pieces_;
  std::optional<std::string> failure_;
};

ResponseDecoder::ResponseDecoder() : parser_(std::make_unique<Parser>()) {}
ResponseDecoder::ResponseDecoder(ResponseDecoder&& other) noexcept = default;
ResponseDecoder& ResponseDecoder::operator=(ResponseDecoder&& other) noexcept = default;
ResponseDecoder::~ResponseDecoder() = default;

Result<std::vector<BodyPiece>> ResponseDecoder::feed(std::string_view bytes) {
  return parser_->feed(bytes);
}

bool ResponseDecoder::has_head() const {
  return parser_->is_header_done();
}

const Response& ResponseDecoder::head() const {
  return parser_->head();
}

bool ResponseDecoder::is_done() const {
  return parser_->is_done() && !parser_->is_upgraded();
}

bool ResponseDecoder::ends_with_connection() const {
  return parser_->is_upgraded() || parser_->need_eof();
}

}  // namespace minion::http
