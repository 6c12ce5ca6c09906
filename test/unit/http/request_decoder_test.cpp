#include "common/http/request_decoder.h"

#include "support/results.h"

namespace minion::http {
namespace {

const std::string kChunkedPost = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

OrRefusal<std::optional<ServerRequest>> decode_request(const std::string& wire, std::size_t step,
                                                       Bytes longest_head = kibibytes(1)) {
  RequestDecoder decoder(longest_head, Bytes(8));
  for (std::size_t at = 0; at < wire.size(); at += step) {
    auto decoded = decoder.feed(wire.substr(at, step));
    if (!decoded || *decoded) return decoded;
  }
  return std::nullopt;
}

int status_of_refusal(const OrRefusal<std::optional<ServerRequest>>& decoded) {
  return decoded ? 0 : static_cast<int>(decoded.error().status);
}

TEST(RequestDecoder, GivesTheSameRequestHoweverTheBytesAreCut) {
  const std::string wire = "PUT /a%20b?c=d?e HTTP/1.1\r\nA: b\r\nContent-Length: 4\r\n\r\nbody";
  for (std::size_t step = 1; step <= wire.size(); ++step) {
    const ServerRequest request = decode_request(wire, step).value().value();
    EXPECT_EQ(request.method + " " + request.path + " " + request.query, "PUT /a%20b c=d?e");
    EXPECT_EQ(find_header(request.headers, "a") + request.body, "bbody");
    EXPECT_EQ(decode_request(kChunkedPost + "2\r\nab\r\n0\r\n\r\n", step).value().value().body,
              "ab");
    EXPECT_EQ(decode_request(kChunkedPost + "0\r\n\r\n", step).value().value().body, "");
  }
}

TEST(RequestDecoder, LeavesWhatFollowsTheRequest) {
  RequestDecoder decoder(kibibytes(1), Bytes());
  EXPECT_TRUE(decoder.feed("POST / HTTP/1.1\r\nUpgrade: x\r\n\r\n\r\nearly").value());
  EXPECT_EQ(decoder.take_rest(), "\r\nearly");
}

TEST(RequestDecoder, LimitsTheWholeHeadHoweverTheBytesAreCut) {
  std::string wire = "GET / HTTP/1.1\r\n";
  for (int field = 0; field < 100; ++field) wire += "A: b\r\n";
  wire += "\r\n";
  const Bytes size(std::ssize(wire));
  for (std::size_t step = 1; step <= wire.size(); ++step) {
    EXPECT_TRUE(decode_request(wire, step, size).value()) << step;
    EXPECT_EQ(status_of_refusal(decode_request(wire, step, size - Bytes(1))), 431) << step;
  }
}

TEST(RequestDecoder, RefusesALargeBodyAnEndlessChunkHeaderAndWhatIsNotHttp) {
  const std::string endless(70 << 10, 'x');
  for (const std::string& wire : {std::string("POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n"),
                                  kChunkedPost + "9\r\n123456789", kChunkedPost + "1;" + endless,
                                  kChunkedPost + "0\r\nA: " + endless + "\r\n\r\n"}) {
    EXPECT_EQ(status_of_refusal(decode_request(wire, 1000)), 413);
    EXPECT_EQ(status_of_refusal(decode_request(wire, wire.size())), 413);
  }
  EXPECT_EQ(status_of_refusal(decode_request("hello\r\n\r\n", 100)), 400);
}

}  // namespace
}  // namespace minion::http
