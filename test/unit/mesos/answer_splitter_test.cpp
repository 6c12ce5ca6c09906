#include "common/mesos/answer_splitter.h"

#include "support/results.h"

namespace minion::mesos {
namespace {

TEST(AnswerSplitter, FindsTheItemsHoweverTheAnswerIsCut) {
  const std::string_view answer = R"({"type": "GET_X", "get_x": {
      "one": [{"a": "}]\"{", "b": [{"c": "\\"}]}, {}], "none": [], "plain": {"deep": [{"d": 1}]},
      "two" : [ {"e": "\\\"["} ]}})";
  for (std::size_t size = 1; size <= answer.size(); ++size) {
    std::string items;
    AnswerSplitter splitter(kibibytes(1), [&](std::string_view list, JsonView item) {
      items += fmt::format("{}={} ", list, item.dump());
    });
    for (std::size_t at = 0; at < answer.size(); at += size) {
      ASSERT_TRUE(test::succeeded(splitter.feed(answer.substr(at, size))));
    }
    EXPECT_EQ(items, R"(one={"a":"}]\"{","b":[{"c":"\\"}]} one={} two={"e":"\\\"["} )");
    EXPECT_EQ(splitter.finish().value()["get_x"].dump(),
              R"({"one":[0,0],"none":[],"plain":{"deep":[{"d":1}]},"two":[0]})");
  }
}

TEST(AnswerSplitter, BoundsAnItemAndNotTheAnswer) {
  AnswerSplitter splitter(kibibytes(1), [](std::string_view /*list*/, JsonView /*item*/) {});
  ASSERT_TRUE(splitter.feed(R"({"x": {"list": [)"));
  const std::string start = R"({"data": ")" + std::string(600, 'z');
  for (int count = 0; count < 100; ++count) ASSERT_TRUE(splitter.feed(start + R"("},)"));
  EXPECT_TRUE(test::failed_with(splitter.feed(start + std::string(600, 'z')), "larger than 1Ki"));
}

TEST(AnswerSplitter, RefusesWhatIsNotJson) {
  for (const char* answer : {R"({"x": {"list": [{"a"}]}})", R"({"x": {"list": [{} {}]}})", "]]{{[",
                             R"({"x": {"list": [{]}})", "[[[[]]]", "<html>"}) {
    AnswerSplitter splitter(kibibytes(1), [](std::string_view /*list*/, JsonView /*item*/) {});
    EXPECT_FALSE(splitter.feed(answer) && splitter.finish()) << answer;
  }
}

}  // namespace
}  // namespace minion::mesos
