#include "executor/runtime/docker/api/log_decoder.h"

#include <gtest/gtest.h>

namespace minion::executor::docker::api {
namespace {

const std::string kFullEntry(16 << 10, 'x');

// Each entry comes a byte at a time. One that begins with "9" is of standard error.
std::string decode_log(LogDecoder decoder, const std::vector<std::string>& entries) {
  std::string text;
  for (const std::string& entry : entries) {
    const auto stream = entry[0] == '9' ? Output::Stream::kStderr : Output::Stream::kStdout;
    for (std::size_t at = 0; at < entry.size(); ++at) {
      text += decoder.add({{stream, entry.substr(at, 1), at == 0, at + 1 == entry.size()}});
    }
  }
  return text;
}

TEST(LogDecoder, ALongLineKeepsOnlyItsFirstTimestamp) {
  const std::vector<std::string> entries{"1Z " + kFullEntry, "9Z a b\n", "1Z end\n", "2Z open"};
  for (const bool old_docker : {false, true}) {
    EXPECT_EQ(decode_log({true, old_docker}, entries), "1Z " + kFullEntry + "9Z a b\nend\n2Z open");
    EXPECT_EQ(decode_log({false, old_docker}, entries), kFullEntry + "a b\nend\nopen");
  }
}

TEST(LogDecoder, RestoresTheNewlineThatAnOldDockerDrops) {
  EXPECT_EQ(decode_log({false, true}, {"1Z " + kFullEntry, "1Z end", "2Z " + kFullEntry, "2Z "}),
            kFullEntry + "end\n" + kFullEntry + "\n");
  EXPECT_EQ(decode_log({true, true}, {"1Z end", "2Z next\n"}), "1Z end\n2Z next\n");
  EXPECT_EQ(decode_log({false, false}, {"1Z " + kFullEntry, "1Z open"}), kFullEntry + "open");
}

TEST(LogDecoder, LeavesDockersComplaintsWhole) {
  EXPECT_EQ(decode_log({false, true}, {"Error grabbing logs\n"}), "Error grabbing logs\n");
}

}  // namespace
}  // namespace minion::executor::docker::api
