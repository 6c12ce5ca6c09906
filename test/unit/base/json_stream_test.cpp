#include "common/base/json_stream.h"

#include <gmock/gmock.h>

#include "support/results.h"

namespace minion {
namespace {

using testing::ElementsAre;

// Notes each item and each document as text, in the order in which they are handed over.
struct StreamRecorder {
  explicit StreamRecorder(Bytes most_held = mebibytes(1))
      : stream({.on_document = [this](const Json& document) { seen.push_back(document.dump()); },
                .array = "items",
                .on_item = [this](JsonView item) { seen.push_back(item.dump()); },
                .skips = [](auto parent, auto key) { return parent == "meta" && key == "junk"; },
                .most_held = most_held}) {}

  std::vector<std::string> seen;
  JsonStream stream;
};

TEST(JsonStream, GivesTheSameValuesHoweverTheBytesAreCut) {
  const std::string text = R"( {"kind": "items", "items": [
      {"meta": {"a": "\u00e9\n", "junk": [{"meta": {"junk": 1}}, "x"], "b": -1.5}, "junk": true},
      [{"items": [null]}], 7, {"meta": [{"junk": 2}], "": {}}],
    "meta": {"junk": "x", "items": [1]}}
    {"items": null} {})";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    StreamRecorder recorder;
    for (std::size_t at = 0; at < text.size(); at += size) {
      ASSERT_TRUE(test::succeeded(recorder.stream.feed(text.substr(at, size))));
    }
    ASSERT_TRUE(test::succeeded(recorder.stream.finish()));
    ASSERT_THAT(recorder.seen,
                ElementsAre(R"({"meta":{"a":"é\n","b":-1.5},"junk":true})", R"([{"items":[null]}])",
                            "7", R"({"meta":[{"junk":2}],"":{}})",
                            R"({"kind":"items","items":[],"meta":{"items":[1]}})",
                            R"({"items":null})", "{}"))
        << size;
  }
}

TEST(JsonStream, HoldsOneItemAtATimeAndNothingThatItSkips) {
  StreamRecorder recorder(kibibytes(2));
  const std::string item = fmt::format(R"({{"a": "{}", "meta": {{"junk": "{}"}}}},)",
                                       std::string(1000, 'a'), std::string(10000, 'j'));
  ASSERT_TRUE(test::succeeded(recorder.stream.feed(R"({"items": [)")));
  for (std::size_t count = 1; count <= 100; ++count) {
    ASSERT_TRUE(test::succeeded(recorder.stream.feed(item)));
    ASSERT_EQ(recorder.seen.size(), count);
  }
  EXPECT_TRUE(test::failed_with(recorder.stream.feed('"' + std::string(3000, 'a')), "than 2Ki"));
}

TEST(JsonStream, OnlyWhatItSkipsMayNestAsDeepAsGoAllows) {
#ifdef __SANITIZE_ADDRESS__
  constexpr int kDepth = 1000;  // The parser's frames are seven times as large.
#else
  constexpr int kDepth = 10'000;
#endif
  std::string deep;
  for (int level = 0; level < kDepth; ++level) deep += R"({"a":)";
  deep += "1" + std::string(kDepth, '}');
  const std::string text = R"({"items": [{"meta": {"junk": )" + deep + "}}, 2]}";
  StreamRecorder recorder;
  for (std::size_t at = 0; at < text.size(); at += 1000) {
    ASSERT_TRUE(test::succeeded(recorder.stream.feed(text.substr(at, 1000))));
  }
  EXPECT_THAT(recorder.seen, ElementsAre(R"({"meta":{}})", "2", R"({"items":[]})"));
  EXPECT_TRUE(test::failed_with(recorder.stream.feed(deep), "too deep"));
}

TEST(JsonStream, TheDocumentMayItselfBeTheArray) {
  std::vector<std::string> seen;
  const auto record = [&](JsonView value) { seen.push_back(value.dump()); };
  JsonStream stream({.on_document = record, .on_item = record});
  EXPECT_TRUE(test::succeeded(stream.feed(R"([{"": [1]}, [2], 3])")));
  EXPECT_THAT(seen, ElementsAre(R"({"":[1]})", "[2]", "3", "[]"));
}

TEST(JsonStream, AFailureSticks) {
  StreamRecorder recorder;
  EXPECT_TRUE(test::succeeded(recorder.stream.feed(R"({"items": [1, )")));
  EXPECT_TRUE(test::failed_with(recorder.stream.finish(), "cut short"));
  EXPECT_TRUE(test::failed_with(recorder.stream.feed("]"), "invalid JSON"));
  EXPECT_TRUE(test::failed_with(recorder.stream.feed("{}"), "invalid JSON"));
  EXPECT_THAT(recorder.seen, ElementsAre("1"));
}

TEST(JsonStream, AFootprintCountsTextAndValues) {
  EXPECT_EQ(footprint(Json::parse(R"({"key": ["text", 1]})").value()).count, 4 * 64 + 3 + 4);
}

}  // namespace
}  // namespace minion
