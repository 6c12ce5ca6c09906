#include "common/base/units.h"

#include "common/base/encoding.h"
#include "common/base/time.h"
#include "support/results.h"

namespace minion::test {

TEST(Quantity, ReadsEveryForm) {
  const std::vector<std::pair<std::string, std::int64_t>> units = {
      {"129e6", 129'000'000},
      {"1e3", 1000},
      {"1E", 1'000'000'000'000'000'000},
      {"1Gi", 1'073'741'824},
      {"128M", 128'000'000},
      {"1288490188800m", 1'288'490'189},
      {"1.5Ki", 1536},
      {"+2k", 2000},
      {"1E+2", 100},
      {"0", 0},
      {"-1.5", -2},
      {"100Ei", INT64_MAX},
      {"1e999999", INT64_MAX},
      {std::string(200, '1'), INT64_MAX},
      {"7" + std::string(2000, '0') + "e-1999", 70}};
  for (const auto& [text, expected] : units) {
    EXPECT_EQ(parse_quantity(text).value().units, expected) << text;
  }
  const std::vector<std::pair<std::string, std::int64_t>> thousandths = {
      {"100m", 100}, {"0.5", 500}, {".5", 500}, {"2.", 2000}, {"1n", 1}, {"1e-999999", 1}};
  for (const auto& [text, expected] : thousandths) {
    EXPECT_EQ(parse_quantity(text).value().thousandths, expected) << text;
  }
}

TEST(Quantity, RefusesWhatKubernetesRefuses) {
  for (const char* text :
       {"", ".", "1.2.3", "Mi", "1K", "1 ", "1e", "1e+-2", "--1", "1ki", "0x1"}) {
    EXPECT_TRUE(failed_with(parse_quantity(text), "is not a quantity")) << text;
  }
  EXPECT_TRUE(failed_with(parse_quantity("16g"), R"(did you mean "16G" or "16Gi"?)"));
  EXPECT_TRUE(failed_with(parse_quantity("64 MB"), R"(did you mean "64M" or "64Mi"?)"));
}

TEST(Amounts, RoundUpPrintAndSaturate) {
  EXPECT_EQ(Bytes(128'000'000).mebibytes_rounded_up(), 123);
  EXPECT_EQ(fmt::format("{} {} {}", mebibytes(64), Bytes(1500), Millicpu(250)), "64Mi 1500 250m");
  EXPECT_EQ(Bytes(INT64_MAX) + Bytes(1), Bytes(INT64_MAX));
}

TEST(Duration, UsesGoSpelling) {
  EXPECT_EQ(parse_duration("20m0s").value(), 20min);
  EXPECT_EQ(parse_duration("1.5h").value(), 90min);
  for (const char* text : {"", "5", "s", "5 s", "-5s", "5secs", "1.2.3s"}) {
    EXPECT_TRUE(failed_with(parse_duration(text), "is not a duration")) << text;
  }
  EXPECT_TRUE(failed_with(parse_duration("9999999999h"), "longer than"));
  EXPECT_EQ(format_duration(3661s + 500ms), "1h1m1.5s");
  EXPECT_EQ(format_duration(250ms), "250ms");
  EXPECT_EQ(format_duration(parse_duration("1h2m3µs").value()), "1h2m0.000003s");
  EXPECT_EQ(format_duration(1ns), "0.000001ms");
  EXPECT_EQ(format_duration(10min), "10m0s");
}

TEST(Time, UsesRfc3339) {
  const WallTime time = parse_time("2026-01-02T05:04:05.25+02:00").value();
  EXPECT_EQ(format_time(time), "2026-01-02T03:04:05Z");
  EXPECT_EQ(format_time(time, 6), "2026-01-02T03:04:05.250000Z");
  EXPECT_FALSE(parse_time("0001-01-01T00:00:00Z"));
  EXPECT_FALSE(parse_time("2026-01-02T03:04:05"));
}

TEST(Base64, KeepsEveryLengthAndRefusesRubbish) {
  for (const std::string bytes : {"", "a", "ab", "abc", "abcd"}) {
    EXPECT_EQ(base64_decode(base64_encode(bytes)).value(), bytes);
  }
  EXPECT_EQ(base64_decode("YWJj\r\nZA==\n").value(), "abcd");
  for (const char* text : {"YQ", "Y=Q=", "YQ=a", "====", "a!cd"}) {
    EXPECT_FALSE(base64_decode(text)) << text;
  }
}

}  // namespace minion::test
