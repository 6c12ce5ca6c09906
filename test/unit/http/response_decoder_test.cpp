#include "common/http/response_decoder.h"

#include "support/results.h"

namespace minion::http {
namespace {

const std::string kChunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

// The body, with brackets round each chunk.
Result<std::string> feed_in_steps(ResponseDecoder& decoder, const std::string& wire,
                                  std::size_t step) {
  std::string seen;
  for (std::size_t at = 0; at < wire.size(); at += step) {
    const auto pieces = decoder.feed(wire.substr(at, step));
    if (!pieces) return fail(pieces.error());
    for (const BodyPiece& piece : *pieces) {
      seen += (piece.begins_chunk ? "[" : "") + piece.bytes + (piece.ends_chunk ? "]" : "");
    }
  }
  return seen;
}

TEST(ResponseDecoder, KeepsTheBoundariesOfChunksHoweverTheBytesAreCut) {
  const std::string wire = kChunkedHead + "3\r\na\r\n\r\nA;x=y\r\n0123456789\r\n0\r\n\r\n";
  for (std::size_t step = 1; step <= wire.size(); ++step) {
    ResponseDecoder decoder;
    EXPECT_EQ(feed_in_steps(decoder, wire, step), "[a\r\n][0123456789]") << step;
    EXPECT_TRUE(decoder.is_done());
    ResponseDecoder of_empty_body;
    EXPECT_EQ(feed_in_steps(of_empty_body, kChunkedHead + "0\r\n\r\n", step), "") << step;
    EXPECT_TRUE(of_empty_body.is_done());
  }
}

TEST(ResponseDecoder, PassesOnWhatFollowsAnUpgrade) {
  const std::string wire = "HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\n0\r\n\r\nraw";
  for (std::size_t step = 1; step <= wire.size(); ++step) {
    ResponseDecoder decoder;
    EXPECT_EQ(feed_in_steps(decoder, wire, step), "0\r\n\r\nraw") << step;
    EXPECT_EQ(decoder.head().status, 101);
    EXPECT_EQ(find_header(decoder.head().headers, "upgrade"), "tcp");
    EXPECT_FALSE(decoder.is_done());
    EXPECT_TRUE(decoder.ends_with_connection());
  }
}

TEST(ResponseDecoder, KnowsWhereABodyEnds) {
  ResponseDecoder with_length;
  EXPECT_EQ(feed_in_steps(with_length, "HTTP/1.1 404 X\r\nContent-Length: 2\r\n\r\nnomore", 9),
            "no");
  EXPECT_TRUE(with_length.is_done());
  ResponseDecoder without;
  EXPECT_EQ(feed_in_steps(without, "HTTP/1.1 200 OK\r\n\r\nall", 9), "all");
  EXPECT_TRUE(without.ends_with_connection());
}

TEST(ResponseDecoder, FailsForGoodOnWhatIsNotHttpOrNeverEnds) {
  const std::string endless(20 << 10, 'x');
  for (const std::string& wire :
       {std::string("SSH-2.0-OpenSSH\r\n\r\n"), "HTTP/1.1 200 OK\r\nA: " + endless,
        kChunkedHead + "text\r\n", kChunkedHead + "fffffffffffffffff\r\n",
        kChunkedHead + "1;" + endless}) {
    ResponseDecoder decoder;
    EXPECT_TRUE(test::failed_with(feed_in_steps(decoder, wire, 1000), "not HTTP"));
    EXPECT_FALSE(decoder.feed("1\r\na\r\n"));
  }
}

}  // namespace
}  // namespace minion::http
