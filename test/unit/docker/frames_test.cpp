#include "executor/runtime/docker/api/frames.h"

#include <array>

#include "common/base/random.h"
#include "support/results.h"

namespace minion::executor::docker::api {
namespace {

using namespace std::string_literals;

std::string output_frame(int kind, const std::string& payload) {
  std::string frame{static_cast<char>(kind), 0, 0, 0};
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(payload.size() >> shift);
  return frame + payload;
}

TEST(OutputDecoder, LeavesATerminalsOutputAsItIs) {
  const std::string bytes = output_frame(1, "looks framed");
  EXPECT_EQ(OutputDecoder(Framing::kNone).feed(bytes)->at(0).bytes, bytes);
}

TEST(OutputDecoder, GivesAHugeFrameInPiecesAndKnowsThatItIsUnfinished) {
  OutputDecoder decoder(Framing::kMultiplexed);
  const Output first = decoder.feed("\2\0\0\0\xff\xff\xff\xffone"s)->at(0);
  EXPECT_EQ(first.stream, Output::Stream::kStderr);
  EXPECT_EQ(first.bytes, "one");
  EXPECT_TRUE(first.begins_frame);
  EXPECT_FALSE(decoder.feed("two")->at(0).begins_frame);
  EXPECT_FALSE(decoder.between_frames());
}

TEST(OutputDecoder, FailsForGoodOnWhatIsNoFrame) {
  for (const std::string& bytes : {"plain text"s, "\1\0\1\0\0\0\0\0"s}) {
    OutputDecoder decoder(Framing::kMultiplexed);
    EXPECT_TRUE(test::failed_with(decoder.feed(bytes), "not in frames"));
    EXPECT_FALSE(decoder.feed(output_frame(1, "fine")));
  }
}

TEST(OutputDecoder, TakesATerminalsChunksForFrames) {
  http::ResponseDecoder response;
  ASSERT_TRUE(response.feed("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"));
  OutputDecoder decoder(Framing::kNone);
  std::string seen;
  for (const char byte : "3\r\na\r\n\r\nA\r\n0123456789\r\n0\r\n\r\n"s) {
    const auto pieces = decoder.feed_body(response.feed(std::string(1, byte)).value());
    ASSERT_TRUE(test::succeeded(pieces));
    for (const Output& piece : *pieces) {
      seen += (piece.begins_frame ? "[" : "") + piece.bytes + (piece.ends_frame ? "]" : "");
      EXPECT_EQ(decoder.between_frames(), piece.ends_frame);
    }
  }
  EXPECT_EQ(seen, "[a\r\n][0123456789]");
  EXPECT_TRUE(decoder.between_frames());
}

TEST(OutputDecoder, GivesTheSameStreamsHoweverTheBytesAreCut) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::array<std::string, 2> written;
    std::string wire;
    for (int frames = 0; frames < 20; ++frames) {
      const auto stream = random.below(2);
      const std::string payload = random.hex(random.below(4) == 0 ? 0 : random.below(600));
      written.at(stream) += payload;
      wire += output_frame(static_cast<int>(stream) + 1, payload);
    }
    OutputDecoder decoder(Framing::kMultiplexed);
    std::array<std::string, 2> read;
    for (std::size_t at = 0, size = 0; at < wire.size(); at += size) {
      size = 1 + random.below(seed % 2 == 0 ? 10 : 1000);
      const auto pieces = decoder.feed(wire.substr(at, size));
      ASSERT_TRUE(test::succeeded(pieces));
      for (const Output& piece : *pieces) {
        ASSERT_FALSE(piece.bytes.empty());
        read.at(static_cast<std::size_t>(piece.stream)) += piece.bytes;
      }
    }
    ASSERT_EQ(read, written);
    ASSERT_TRUE(decoder.between_frames());
  }
}

}  // namespace
}  // namespace minion::executor::docker::api
