// Servers that answer wrongly. The behaviour suite has a real one.
#include "common/grpc/call.h"

#include <sys/socket.h>

#include <array>

#include "common/base/json.h"
#include "common/grpc/health.h"
#include "support/results.h"

namespace minion::grpc {
namespace {

using namespace std::string_literals;

enum FrameType : char { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4 };
constexpr char kEndStream = 1;
constexpr char kEndHeaders = 4;

std::string frame(FrameType type, char flags, const std::string& payload) {
  const char stream = type == kSettings ? 0 : 1;
  return std::string{0,
                     static_cast<char>(payload.size() >> 8U),
                     static_cast<char>(payload.size()),
                     type,
                     flags,
                     0,
                     0,
                     0,
                     stream} +
         payload;
}

std::string literal_header(const std::string& name, const std::string& value) {
  return '\0' + (static_cast<char>(name.size()) + name) + static_cast<char>(value.size()) + value;
}

const std::string kHead =
    frame(kSettings, 0, "") + frame(kHeaders, kEndHeaders, literal_header(":status", "200"));

std::string trailers(const std::string& code, const std::string& description = "") {
  return frame(kHeaders, kEndHeaders | kEndStream,
               literal_header("grpc-status", code) + literal_header("grpc-message", description));
}

Result<Reply> call_server_that_sends(const std::string& bytes) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Fd server(ends[1]);
  EXPECT_EQ(send(server.get(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
  shutdown(server.get(), SHUT_WR);
  Loop loop;
  http::Socket socket(loop, Fd(ends[0]));
  return run_until_done(loop, call(socket, {"a:1", "/a/b", "test", "", kibibytes(1)}));
}

TEST(GrpcCall, GivesTheMessageOrTheStatus) {
  const auto answered =
      call_server_that_sends(kHead + frame(kData, 0, "\0\0\0\0\2hi"s) + trailers("0"));
  ASSERT_TRUE(answered) << answered.error().message;
  EXPECT_EQ(answered->message, "hi");
  const auto refused = call_server_that_sends(kHead + trailers("5", "no%20such"));
  ASSERT_TRUE(refused) << refused.error().message;
  EXPECT_EQ(code_name(refused->code) + ": " + refused->description, "NotFound: no such");
}

TEST(GrpcCall, FailsOnAnythingElse) {
  std::string flood = kHead;
  for (int i = 0; i < 80; ++i) flood += frame(kData, 0, std::string(1000, 'x'));
  for (const auto& [bytes, words] :
       StringMap{{"", "no answer in HTTP/2"},
                 {"HTTP/1.1 400 Bad Request\r\n\r\n", "HTTP/2"},
                 {kHead, "no gRPC status"},
                 {kHead + frame(kReset, 0, "\0\0\0\2"s), "no gRPC status"},
                 {kHead + trailers("0"), "not one whole"},
                 {kHead + frame(kData, 0, "\0\0\0\0\3hi"s) + trailers("0"), "not one whole"},
                 {kHead + frame(kData, 0, "\1\0\0\0\2hi"s) + trailers("0"), "uncompressed"},
                 {flood, "more than 65Ki"}}) {
    EXPECT_TRUE(test::failed_with(call_server_that_sends(bytes), words));
  }
}

TEST(GrpcHealth, SkipsFieldsThatItDoesNotKnow) {
  EXPECT_EQ(encode_health_request("db"), "\n\2db");
  EXPECT_EQ(decode_health_response(""), "UNKNOWN");
  EXPECT_EQ(decode_health_response("\x12\1x\x08\1"), "SERVING");
  EXPECT_EQ(decode_health_response("\x08\x09"), "9");
  EXPECT_TRUE(test::failed_with(decode_health_response("\x12\x7fx"), "cannot be decoded"));
}

}  // namespace
}  // namespace minion::grpc
