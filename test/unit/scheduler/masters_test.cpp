#include "scheduler/shell/masters.h"

#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::scheduler {
namespace {

TEST(MasterLocation, AZooKeeperUrlIsTakenApart) {
  const MasterLocation location = parse_master_location("zk://me:a/b@c@one,two:2182/a/b/").value();
  ASSERT_EQ(location.hosts.size(), 2);
  EXPECT_EQ(location.hosts[0].str(), "one:2181");
  EXPECT_EQ(location.hosts[1].str(), "two:2182");
  EXPECT_EQ(location.zookeeper_path, "/a/b");
  EXPECT_EQ(location.zookeeper_login, "me:a/b@c");
}

TEST(MasterLocation, ABadUrlIsRefusedWithoutItsPassword) {
  for (const char* rest : {"", "one", "one/", "/mesos", "one,/mesos", "one:0/mesos"}) {
    const auto parsed = parse_master_location(std::string("zk://me:hidden@") + rest);
    ASSERT_TRUE(test::failed_with(parsed, "HOST:PORT")) << rest;
    EXPECT_EQ(parsed.error().message.find("hidden"), std::string::npos);
  }
}

TEST(MasterSecret, IsTheSameHoweverItsFileWasSaved) {
  using namespace std::string_literals;
  const test::TempDir directory;
  const auto read = [&](const std::string& content) {
    directory.write("secret", content);
    return read_secret(directory.path() + "/secret");
  };
  for (const std::string& content :
       {"ab"s, "ab\n"s, "\xef\xbb\xbf"s + "ab\r\n\r\n", "\xff\xfe"s + "a\0b\0\r\0\n\0"s}) {
    EXPECT_EQ(read(content), "ab");
  }
  EXPECT_TRUE(test::failed_with(read("\n"), "one line"));
  EXPECT_TRUE(test::failed_with(read("a:b"), "colon"));
}

}  // namespace
}  // namespace minion::scheduler
