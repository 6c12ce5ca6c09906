#include "common/base/random.h"
#include "executor/server/spdy_frames.h"
#include "support/results.h"

namespace minion::executor::server::spdy {
namespace {

using namespace std::string_literals;
using Type = Frame::Type;

// Joins the pieces of a data frame again. No two frames in a row may have the same stream.
Result<std::vector<Frame>> decode_all(std::string_view wire, Random& random, std::size_t most) {
  Decoder decoder;
  std::vector<Frame> frames;
  for (std::size_t at = 0, size = 0; at < wire.size(); at += size) {
    size = 1 + random.below(most);
    decoder.feed(wire.substr(at, size));
    for (auto next = decoder.next(); !next || *next; next = decoder.next()) {
      if (!next) return fail(next.error());
      const Frame& frame = **next;
      if (!frames.empty() && frames.back().stream == frame.stream && !frames.back().last) {
        frames.back().data += frame.data;
        frames.back().last = frame.last;
      } else {
        frames.push_back(frame);
      }
    }
  }
  return frames;
}

Result<std::vector<Frame>> decode_all(std::string_view wire) {
  Random random(0);
  return decode_all(wire, random, 100);
}

std::vector<Frame> random_frames(Random& random) {
  std::vector<Frame> frames;
  for (StreamId stream = 1; stream < 30; ++stream) {
    Frame frame{static_cast<Type>(random.below(6)), stream};
    const bool has_headers = frame.type == Type::kOpen || frame.type == Type::kReply;
    frame.last = (has_headers || frame.type == Type::kData) && random.below(2) == 0;
    if (frame.type == Type::kData) frame.data = random.hex(random.below(3) * random.below(300));
    for (auto left = has_headers ? random.below(4) : 0; left > 0; --left) {
      frame.headers.emplace_back("streamtype", random.hex(random.below(1500)));
    }
    frames.push_back(frame);
  }
  return frames;
}

std::string encode_all(const std::vector<Frame>& frames) {
  Encoder encoder;
  std::string wire;
  for (const Frame& frame : frames) wire += encoder.encode(frame);
  return wire;
}

TEST(Spdy, TheDictionaryIsTheProtocols) {
  EXPECT_EQ(header_dictionary().size(), 1423U);
  // A zlib stream names its dictionary by its Adler-32.
  EXPECT_EQ(read_number(HeaderWriter().write({}).substr(2, 4)), 0xe3c6a7c2);
}

TEST(Spdy, FramesHaveTheLayoutOfTheDraft) {
  EXPECT_EQ(encode_all({{Type::kData, 5, true, "hi"}}), "\0\0\0\5\1\0\0\2hi"s);
  EXPECT_EQ(encode_all({{Type::kPing, 7}}), "\x80\3\0\6\0\0\0\4\0\0\0\7"s);
  EXPECT_EQ(encode_all({{Type::kReset, 9}}), "\x80\3\0\3\0\0\0\x08\0\0\0\x09\0\0\0\3"s);
}

TEST(Spdy, SettingsAndWindowUpdatesAreSkipped) {
  const std::string ignored = "\x80\3\0\4\0\0\0\4\0\0\0\0\x80\3\0\x09\0\0\0\x08\0\0\0\1\0\0\1\0"s;
  const std::vector<Frame> ping{{Type::kPing, 1}};
  EXPECT_EQ(decode_all(ignored + encode_all(ping)), ping);
}

TEST(Spdy, TheLargestDataFrameIsNotWaitedFor) {
  const std::vector<Frame> piece{{Type::kData, 1, false, "some"}};
  EXPECT_EQ(decode_all("\0\0\0\1\1\xff\xff\xffsome"s), piece);
}

TEST(Spdy, BadFramesAreNamed) {
  using test::failed_with;
  EXPECT_TRUE(failed_with(decode_all("\x80\2\0\6\0\0\0\4"s), "version 2"));
  EXPECT_TRUE(failed_with(decode_all("\x80\3\0\1\0\xff\xff\xff"s), "control frame is over"));
  EXPECT_TRUE(failed_with(decode_all("\x80\3\0\1\0\0\0\4\0\0\0\1"s), "cut short"));
  EXPECT_TRUE(failed_with(decode_all("\x80\3\0\2\0\0\0\x08\0\0\0\1junk"s), "cannot be inflated"));
  const Frame swollen{Type::kOpen, 1, false, "", {{"a", std::string(1 << 20, 'a')}}};
  EXPECT_TRUE(failed_with(decode_all(encode_all({swollen})), "header block is over"));
}

TEST(Spdy, AFailureSticks) {
  Decoder decoder;
  decoder.feed("\x80\3\0\6\0\0\0\0"s + encode_all({{Type::kPing, 1}}));
  EXPECT_FALSE(decoder.next());
  EXPECT_FALSE(decoder.next());
}

TEST(Spdy, FramesComeBackHoweverTheBytesAreCut) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const std::vector<Frame> frames = random_frames(random);
    ASSERT_EQ(decode_all(encode_all(frames), random, seed % 2 == 0 ? 10 : 5000), frames) << seed;
  }
}

TEST(Spdy, DamageSparesTheFramesBeforeItOrIsAnError) {
  int errors = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const std::vector<Frame> frames = random_frames(random);
    const std::size_t spared = encode_all({frames[0]}).size();
    std::string wire = encode_all(frames);
    for (int flips = 0; flips < 5; ++flips) {
      wire[spared + 8 + random.below(wire.size() - spared - 8)] = static_cast<char>(random.next());
    }
    const auto decoded = decode_all(wire, random, 5000);
    errors += decoded ? 0 : 1;
    if (decoded) {
      ASSERT_EQ(decoded->at(0), frames[0]) << seed;
    }
  }
  EXPECT_GT(errors, 50);
  EXPECT_LT(errors, 500);
}

}  // namespace
}  // namespace minion::executor::server::spdy
