#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/strings.h"
#include "support/results.h"

namespace minion {
namespace {

TEST(Printable, EscapesBothKindsOfControlCharacter) {
  EXPECT_EQ(printable("\x1b[m \u009bm \u00a9"), "\\x1b[m \\u009bm \u00a9");
}

TEST(Metrics, GroupSamplesAndKeepLabelsText) {
  Metrics metrics;
  metrics.add("a_total", "A.", 1, {{"name", "x\"} 9\n\\"}});
  metrics.add("b", "B.", 0.5);
  metrics.add("a_total", "A.", 2, {{"name", "y"}});
  EXPECT_EQ(metrics.text(), R"(# HELP a_total A.
# TYPE a_total counter
a_total{name="x\"} 9\\n\\"} 1
a_total{name="y"} 2
# HELP b B.
# TYPE b gauge
b 0.5
)");
}

TEST(Metrics, CountABucketsOwnBoundAndAllBelow) {
  DurationHistogram histogram;
  for (const Duration each : {Duration(1ms), Duration(1s), Duration(1h)}) histogram.add(each);
  Metrics metrics;
  metrics.add("h", "H.", histogram);
  for (const char* line :
       {"{le=\"0.5\"} 1\n", "{le=\"1\"} 2\n", "{le=\"+Inf\"} 3\n", "count 3\n"}) {
    EXPECT_NE(metrics.text().find(line), std::string::npos) << line;
  }
}

TEST(LogLines, AreReadBackInBothFormsWhateverBytesTheyHold) {
  for (const char* component : {"minion proxy", ""}) {
    log::set_json_component(component);
    std::string line = log::format_line(log::Level::kWarning, WallClock::now(), "\"é\"\n\xff");
    line.pop_back();
    EXPECT_EQ(log::parse_line(line).level, log::Level::kWarning) << line;
    EXPECT_EQ(log::parse_line(line).message, "\"é\"\\n\\xff");
  }
  EXPECT_FALSE(log::parse_line("Segmentation fault").level);
}

}  // namespace
}  // namespace minion
