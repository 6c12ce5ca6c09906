#include "common/grpc/call.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>

#include <array>
#include <cstring>

#include "common/base/strings.h"
#include "common/http/url.h"

namespace minion::grpc {
namespace {

// Each message follows a byte that says whether it is compressed, and its length in four more.
constexpr std::size_t kPrefixSize = 5;
// A server may send headers, settings and pings without end. This much of them is enough.
constexpr Bytes kMostFraming = kibibytes(64);

std::string with_prefix(const std::string& message) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(message.size()));
  std::string framed(kPrefixSize, '\0');
  std::memcpy(&framed[1], &length, sizeof(length));
  return framed + message;
}

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// The HTTP/2 side of a call: bytes in and bytes out, with no I/O.
class Exchange {
 public:
  explicit Exchange(const Request& request) : unsent_(with_prefix(request.message)) {
    open_session();
    const std::array headers{header(":method", "POST"),
                             header(":scheme", "http"),
                             header(":path", request.method),
                             header(":authority", request.authority),
                             header("content-type", "application/grpc"),
                             header("te", "trailers"),
                             header("user-agent", request.user_agent)};
    const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    const nghttp2_data_provider body{.read_callback = give_body};
    invariant(nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &no_push, 1) == 0 &&
                  nghttp2_submit_request(session_, nullptr, headers.data(), headers.size(), &body,
                                         nullptr) > 0,
              "a new HTTP/2 session takes a request");
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { nghttp2_session_del(session_); }

  bool has_ended() const { return ended_ || nghttp2_session_want_read(session_) == 0; }

  std::string take_output() {
    std::string output;
    const std::uint8_t* bytes = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &bytes)) > 0;) {
      output += as_text(bytes, static_cast<std::size_t>(size));
    }
    return output;
  }

  Result<> receive(const std::string& input) {
    const ssize_t used = nghttp2_session_mem_recv(
        session_, reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    if (used < 0) return fail("HTTP/2: {}", nghttp2_strerror(static_cast<int>(used)));
    return {};
  }

  // Lets the server know that the connection is not closed by a fault.
  void say_goodbye() { nghttp2_session_terminate_session(session_, NGHTTP2_NO_ERROR); }

  Result<Reply> reply() const {
    if (http_status_.empty()) return fail("the server ended the call with no answer in HTTP/2");
    if (!code_)
      return fail("the server's answer, with the HTTP status {}, has no gRPC status", http_status_);
    Reply reply{static_cast<int>(*code_), http::unescape(description_).value_or(description_)};
    if (reply.code != kOk) return reply;
    reply.message = body_.substr(std::min(kPrefixSize, body_.size()));
    if (with_prefix(reply.message) != body_)
      return fail("the server's answer is not one whole, uncompressed message");
    return reply;
  }

 private:
  // nghttp2 copies both, and changes neither.
  static nghttp2_nv header(std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) {
      return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
    };
    return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
  }

  void open_session() {
    nghttp2_session_callbacks* callbacks = nullptr;
    invariant(nghttp2_session_callbacks_new(&callbacks) == 0, "there is memory");
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    invariant(nghttp2_session_client_new(&session_, callbacks, this) == 0, "there is memory");
    nghttp2_session_callbacks_del(callbacks);
  }

  static ssize_t give_body(nghttp2_session*, std::int32_t, std::uint8_t* buffer, std::size_t room,
                           std::uint32_t* flags, nghttp2_data_source*, void* self) {
    std::string& unsent = static_cast<Exchange*>(self)->unsent_;
    const std::size_t size = unsent.copy(reinterpret_cast<char*>(buffer), room);
    if (unsent.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session*, const nghttp2_frame*, const std::uint8_t* name_bytes,
                       std::size_t name_size, const std::uint8_t* value_bytes,
                       std::size_t value_size, std::uint8_t, void* self) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    const std::string_view name = as_text(name_bytes, name_size);
    const std::string_view value = as_text(value_bytes, value_size);
    if (name == ":status") exchange.http_status_ = value;
    if (name == "grpc-status") exchange.code_ = parse_integer(value);
    if (name == "grpc-message") exchange.description_ = value;
    return 0;
  }

  static int on_data(nghttp2_session*, std::uint8_t, std::int32_t, const std::uint8_t* bytes,
                     std::size_t size, void* self) {
    static_cast<Exchange*>(self)->body_ += as_text(bytes, size);
    return 0;
  }

  static int on_close(nghttp2_session*, std::int32_t, std::uint32_t, void* self) {
    static_cast<Exchange*>(self)->ended_ = true;
    return 0;
  }

  nghttp2_session* session_ = nullptr;
  std::string unsent_;
  std::string http_status_;
  std::optional<std::int64_t> code_;
  std::string description_;
  std::string body_;
  bool ended_ = false;
};

}  // namespace

std::string code_name(int code) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound",
       "AlreadyExists", "PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted",
       "OutOfRange", "Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated"});
  if (code < 0 || code >= std::ssize(kNames)) return fmt::format("Code({})", code);
  return std::string(kNames.at(static_cast<std::size_t>(code)));
}

Task<Result<Reply>> call(http::Socket& socket, Request request) {
  Exchange exchange(request);
  Bytes received;
  while (!exchange.has_ended()) {
    const Result<> written = co_await socket.write(exchange.take_output());
    if (!written) co_return fail(written.error());
    if (exchange.has_ended()) break;
    const Result<std::string> input = co_await socket.read();
    if (!input) co_return fail(input.error());
    if (input->empty()) break;
    received += Bytes(std::ssize(*input));
    if (received > request.longest_reply + kMostFraming) {
      co_return fail("the server has sent more than {}", request.longest_reply + kMostFraming);
    }
    if (const Result<> taken = exchange.receive(*input); !taken) co_return fail(taken.error());
  }
  exchange.say_goodbye();
  std::ignore = co_await socket.write(exchange.take_output());
  co_return exchange.reply();
}

}  // namespace minion::grpc
