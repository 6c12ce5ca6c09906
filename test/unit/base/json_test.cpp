#include "common/base/json.h"

#include "support/results.h"

namespace minion::test {

TEST(Json, MissingAndMistypedValuesReadAsTheFallback) {
  const Json json = Json::parse(R"({"a": {"b": [1, "2", 3.0]}, "s": "x"})").value();
  EXPECT_EQ(json["a"]["b"].map([](JsonView item) { return item.integer(); }),
            (std::vector<std::int64_t>{1, 2, 3}));
  EXPECT_EQ(json["s"]["deeper"].string("none"), "none");
  EXPECT_EQ(json["s"].integer(7), 7);
  EXPECT_FALSE(json["missing"]);
}

TEST(Json, BuildsInOrder) {
  Json json = Json::object({{"z", true}, {"a", Json::array({1, 0.25, "x", Json()})}});
  json.set_unless_empty("none", "").set_unless_empty("zero", 0);
  EXPECT_EQ(json.dump(), R"({"z":true,"a":[1,0.25,"x",null],"zero":0})");
  EXPECT_EQ(Json::parse(json.dump_indented()).value(), json);
}

TEST(Json, AnyBytesMakeAReadableDocument) {
  const Json json = "a\"\\\n\x01 é \xff \xed\xa0\x80 \xe2\x82";
  EXPECT_EQ(Json::parse(json.dump()).value().text(), "a\"\\\n\x01 é � ��� ��");
}

TEST(Json, RefusesDeepNesting) {
  EXPECT_TRUE(failed_with(Json::parse(std::string(100000, '[')), "invalid JSON"));
}

}  // namespace minion::test
