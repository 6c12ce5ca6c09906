#include "common/mesos/executor_api.h"

#include "common/mesos/recordio.h"
#include "support/results.h"

namespace minion::mesos {
namespace {

TEST(RecordIo, GivesTheSameRecordsHoweverTheBytesAreCut) {
  const std::string stream = "2\n{}0\n11\nline\nbreaks";
  for (std::size_t piece = 1; piece <= stream.size(); ++piece) {
    RecordDecoder decoder(Bytes(11));
    std::vector<std::string> records;
    for (std::size_t at = 0; at < stream.size(); at += piece) {
      decoder.feed(stream.substr(at, piece));
      while (const auto record = decoder.next().value()) records.push_back(*record);
    }
    EXPECT_EQ(records, (std::vector<std::string>{"{}", "", "line\nbreaks"}));
  }
}

TEST(RecordIo, RefusesALongOrBrokenRecordBeforeItsBodyAndStaysFailed) {
  for (const char* bytes : {"12\n", "99999999999999999999\n", "HTTP/1.1 202", "\n", "-1\n"}) {
    RecordDecoder decoder(Bytes(11));
    decoder.feed(bytes);
    EXPECT_FALSE(decoder.next()) << bytes;
    decoder.feed("2\n{}");
    EXPECT_FALSE(decoder.next()) << bytes;
  }
}

TEST(ExecutorApi, ReadsTheEnvironmentThatAnAgentGives) {
  std::map<std::string, std::string> variables{{"MESOS_AGENT_ENDPOINT", "127.0.0.1:5051"},
                                               {"MESOS_FRAMEWORK_ID", "f"},
                                               {"MESOS_EXECUTOR_ID", "e"},
                                               {"MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", "1.5mins"}};
  const auto read = [&] {
    return read_executor_environment([&](const std::string& name) { return variables[name]; });
  };
  EXPECT_EQ(read().value().shutdown_grace, 90s);
  EXPECT_EQ(read().value().recovery_timeout, std::nullopt);
  variables["MESOS_CHECKPOINT"] = "1";
  variables["MESOS_RECOVERY_TIMEOUT"] = "2hrs";
  EXPECT_EQ(read().value().recovery_timeout, 2h);
  variables["MESOS_RECOVERY_TIMEOUT"] = "nansecs";
  EXPECT_TRUE(test::failed_with(read(), "MESOS_RECOVERY_TIMEOUT"));
  variables["MESOS_EXECUTOR_ID"] = "";
  EXPECT_TRUE(test::failed_with(read(), "MESOS_EXECUTOR_ID is not set"));
}

}  // namespace
}  // namespace minion::mesos
