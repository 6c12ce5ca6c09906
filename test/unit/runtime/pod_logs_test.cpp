#include "executor/runtime/logs/pod_logs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <gmock/gmock.h>

#include "executor/instance/lock.h"
#include "executor/runtime/logs/cri_format.h"
#include "executor/runtime/logs/reader.h"
#include "executor/runtime/logs/rotation.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::IsEmpty;

const WallTime kNoon = parse_time("2026-01-02T12:00:00Z").value();

std::string encode_entries(const std::vector<LogEntry>& entries) {
  std::string lines;
  CriEncoder encoder;
  for (const LogEntry& entry : entries) encoder.append(entry, lines);
  return lines;
}

TEST(CriFormat, IsContainerdsAndLosesNoByte) {
  const std::string lines = encode_entries({{kNoon + 5ns, false, false, "one two "},
                                            {kNoon + 1s, true, true, "part\r"},
                                            {kNoon + 1500ms, true, false, ""},
                                            {kNoon + 2s, false, false, "tty\r\r"},
                                            {kNoon + 2s, false, true, {"\0\xff", 2}}});
  EXPECT_EQ(lines,
            "2026-01-02T12:00:00.000000005Z stdout F one two \n"
            "2026-01-02T12:00:01.000000000Z stderr P part\r\n"
            "2026-01-02T12:00:01.500000000Z stderr F \n"
            "2026-01-02T12:00:02.000000000+00:00 stdout F tty\r\n"
            "2026-01-02T12:00:02.000000000Z stdout P " +
                std::string("\0\xff\n", 3));
  EXPECT_EQ(CriDecoder({}, 0).add("no entry\n" + lines),
            "one two \npart\r\ntty\r\r\n" + std::string("\0\xff", 2));
}

class PodLogs : public testing::Test {
 protected:
  Instance minion(const std::string& name) const {
    return identify_instance(host.path(name), host.path("run"), "").value();
  }

  ContainerLog begin_log(const Instance& writer, const std::string& id) const {
    ContainerLog log = name_container_log(options, writer, ContainerId(id), identity).value();
    EXPECT_TRUE(succeeded(make_directories(log.pod_dir)));
    EXPECT_TRUE(succeeded(record_container_log(log)));
    return log;
  }

  ContainerLog make_log(const std::string& id, const std::vector<LogEntry>& entries = {}) const {
    ContainerLog log = begin_log(self, id);
    const Fd file = make_log_directory(log).value().create_file(log.file_name()).value();
    EXPECT_TRUE(succeeded(write_all(file.get(), encode_entries(entries))));
    EXPECT_TRUE(succeeded(link_container_log(log)));
    return log;
  }

  bool rotate(const ContainerLog& log, WallTime now, const std::string& next_line) const {
    const LogDirectory directory = open_log_directory(log).value();
    if (!rotate_log(directory, log.file_name(), options.max_files, now).value()) return false;
    EXPECT_TRUE(
        succeeded(replace_file(log.path(), encode_entries({{now, false, false, next_line}}))));
    return true;
  }

  std::string read(const ContainerLog& log, const LogQuery& query = {}) {
    const auto reader = run_until_done(loop, open_container_log(loop, log, query));
    if (!reader) return reader.error().message;
    for (std::string text;;) {
      const std::string more = run_until_done(loop, (*reader)->read()).value();
      if (more.empty()) return text;
      text += more;
    }
  }

  static std::vector<std::string> names_in(const std::string& path) {
    return list_directory(path).value();
  }

  TempDir host;
  Loop loop;
  const PodLogOptions options{host.path("log/pods"), host.path("log/containers")};
  const Instance self = minion("self");
  ContainerIdentity identity{kube::Uid("uid"), "ns", "web", "main"};
};

TEST_F(PodLogs, HaveTheKubeletsNames) {
  identity.attempt = 3;
  const ContainerLog log = make_log("abc");
  EXPECT_EQ(log.path(), host.path("log/pods/ns_web_uid/main/3.log"));
  EXPECT_EQ(LogDirectory::open(options.links_dir)->read_link("web_ns_main-abc.log"), log.path());
}

TEST_F(PodLogs, LongNamesAreCutAndDoNotTakeAnotherPodsLink) {
  identity.pod_name = std::string(253, 'n');
  make_log("first");
  identity.attempt = 1;
  const ContainerLog second = make_log("second");
  EXPECT_EQ(base_name(second.pod_logs_dir), "ns_" + std::string(248, 'n') + "_uid");
  identity.pod_uid = kube::Uid("another");
  remove_pod_logs(make_log("third").pod_dir);

  const std::string link = std::string(251, 'n') + ".log";
  EXPECT_THAT(names_in(options.links_dir), ElementsAre(link));
  EXPECT_EQ(LogDirectory::open(options.links_dir)->read_link(link), second.path());
}

TEST_F(PodLogs, NamesCannotLeadElsewhere) {
  for (std::string* name : {&identity.pod_name, &identity.pod_namespace, &identity.name}) {
    const std::string good = std::exchange(*name, "../x");
    EXPECT_TRUE(failed_with(name_container_log(options, self, ContainerId("a"), identity),
                            "cannot be part of a path"));
    *name = good;
  }
}

TEST_F(PodLogs, ALinkAtAnyLevelIsNotFollowed) {
  for (const char* level : {"pods", "pods/ns_web_uid", "pods/ns_web_uid/main",
                            "pods/ns_web_uid/main/0.log", "containers"}) {
    SCOPED_TRACE(level);
    const ContainerLog log = make_log("abc", {{kNoon, false, false, "secret"}});
    const std::string planted = host.path("log/") + level;
    const std::string elsewhere = host.path("elsewhere");
    ASSERT_EQ(::rename(planted.c_str(), elsewhere.c_str()), 0);
    ASSERT_EQ(::symlink(elsewhere.c_str(), planted.c_str()), 0);
    const bool is_of_links = planted == options.links_dir;
    const std::string victim =
        elsewhere + (is_of_links ? log.link : log.path()).substr(planted.size());

    const auto opened = make_log_directory(log).and_then(
        [](const LogDirectory& directory) { return directory.open_file("0.log", O_RDWR); });
    EXPECT_FALSE(opened && link_container_log(log));
    EXPECT_EQ(read(log) == "secret\n", is_of_links);
    remove_pod_logs(log.pod_dir);
    remove_container_log(log);
    struct stat status {};
    EXPECT_EQ(::lstat(victim.c_str(), &status), 0);
    for (const std::string& path : {elsewhere, host.path("log")})
      ASSERT_TRUE(succeeded(remove_tree(path)));
  }
}

TEST_F(PodLogs, APipeIsNotOpened) {
  const ContainerLog log = make_log("abc");
  ::unlink(log.path().c_str());
  ASSERT_EQ(::mkfifo(log.path().c_str(), 0600), 0);
  EXPECT_TRUE(contains(read(log), "is not a regular file"));
}

TEST_F(PodLogs, OneAttemptGoesAloneAndTheLastTakesTheDirectory) {
  identity.attempt = 1;
  const ContainerLog first = make_log("first");
  rotate(first, kNoon, "more");
  identity.attempt = 10;
  const ContainerLog second = make_log("second");
  remove_container_log(first);
  EXPECT_THAT(names_in(parent_path(second.path())), ElementsAre("10.log"));
  EXPECT_THAT(names_in(options.links_dir), ElementsAre("web_ns_main-second.log"));
  remove_container_log(second);
  EXPECT_THAT(names_in(options.dir), IsEmpty());
  EXPECT_THAT(names_in(second.pod_dir + "/logs"), IsEmpty());
}

TEST_F(PodLogs, TheDirectoryOfAnotherMinionIsItsOwnWhileItLives) {
  std::optional<Fd> lock = lock_instance(self).value();
  const ContainerLog ours = make_log("ours");
  const ContainerLog theirs = begin_log(minion("other"), "theirs");
  EXPECT_TRUE(failed_with(make_log_directory(theirs), "belongs to another minion"));
  remove_pod_logs(theirs.pod_dir);
  EXPECT_TRUE(path_exists(ours.link));
  lock.reset();
  EXPECT_TRUE(succeeded(make_log_directory(theirs)));
}

TEST_F(PodLogs, OnlyAMinionsLogsWithoutRecordsAreOrphans) {
  host.write("log/pods/ns_kubelets_uid/main/0.log", "");
  make_log("kept");
  identity.pod_uid = kube::Uid("moved");
  const ContainerLog moved = make_log("moved");
  ASSERT_EQ(::rename(moved.pod_dir.c_str(), host.path("moved").c_str()), 0);
  identity.pod_uid = kube::Uid("orphan");
  EXPECT_TRUE(succeeded(remove_tree(make_log("orphan").pod_dir)));

  remove_orphaned_logs(options, host.path());
  EXPECT_THAT(names_in(options.dir), ElementsAre("ns_kubelets_uid", "ns_web_moved", "ns_web_uid"));
  EXPECT_THAT(names_in(options.links_dir),
              ElementsAre("web_ns_main-kept.log", "web_ns_main-moved.log"));
}

TEST_F(PodLogs, RotateAsAKubeletsDoOnceASecond) {
  const ContainerLog log = make_log("abc", {{kNoon, false, false, "0"}});
  for (int i = 1; i <= 5; ++i) ASSERT_TRUE(rotate(log, kNoon + i * 1s, std::to_string(i)));
  EXPECT_FALSE(rotate(log, kNoon + 5900ms, "too soon"));
  EXPECT_THAT(names_in(parent_path(log.path())),
              ElementsAre("0.log", "0.log.20260102-120002.gz", "0.log.20260102-120003.gz",
                          "0.log.20260102-120004.gz", "0.log.20260102-120005"));
  EXPECT_TRUE(rotate(log, kNoon - 1h, "the clock went back"));
  EXPECT_EQ(read(log), "2\n3\n4\n5\nthe clock went back\n");
}

TEST_F(PodLogs, WhatAKilledCompressionLeftIsReadOnceAndRemoved) {
  const ContainerLog log = make_log("abc", {{kNoon, false, false, "0"}});
  rotate(log, kNoon + 1s, "1");
  const std::string plain = log.path() + ".20260102-120001";
  const std::string text = read_file(plain).value();
  rotate(log, kNoon + 2s, "2");
  EXPECT_TRUE(succeeded(replace_file(plain, text)));
  EXPECT_TRUE(succeeded(replace_file(log.path() + ".20260102-120002.tmp", "half")));
  EXPECT_EQ(read(log), "0\n1\n2\n");
  rotate(log, kNoon + 3s, "3");
  EXPECT_THAT(names_in(parent_path(log.path())),
              ElementsAre("0.log", "0.log.20260102-120001.gz", "0.log.20260102-120002.gz",
                          "0.log.20260102-120003"));
}

TEST_F(PodLogs, AnswerTheQueriesOfKubectl) {
  const ContainerLog log = make_log("abc", {{kNoon, false, false, "one"},
                                            {kNoon + 1s, true, true, "t"},
                                            {kNoon + 1s, true, false, "wo"}});
  rotate(log, kNoon + 2s, "three");
  EXPECT_EQ(read(log), "one\ntwo\nthree\n");
  EXPECT_EQ(read(log, {.tail = 0}), "");
  EXPECT_EQ(read(log, {.tail = 2}), "two\nthree\n");
  EXPECT_EQ(read(log, {.tail = INT64_MAX}), "one\ntwo\nthree\n");
  EXPECT_EQ(read(log, {.timestamps = true, .since = kNoon + 1s}),
            "2026-01-02T12:00:01.000000000Z two\n2026-01-02T12:00:02.000000000Z three\n");
}

TEST_F(PodLogs, HaveLinesOfAnyLengthAndNumber) {
  const std::string part(16 << 10, 'x');
  std::vector<LogEntry> entries(5000, {kNoon, false, false, "short"});
  entries.insert(entries.end(), 20, {kNoon, false, true, part});
  const ContainerLog log = make_log("abc", entries);
  EXPECT_EQ(read(log).size(), 5000 * 6 + 20 * part.size());
  EXPECT_EQ(read(log, {.tail = 2}), "short\n" + std::string(20 * part.size(), 'x'));
}

TEST(PodLogFlags, RefuseWhatCannotWork) {
  RuntimeOptions options;
  FlagSet flags("test", "", "");
  add_flags(flags, options);
  for (const char* path : {"pods", "/", "/var/log/../pods"}) {
    EXPECT_TRUE(failed_with(flags.parse({fmt::format("--pod-logs-dir={}", path)}), "absolute"));
  }
  EXPECT_TRUE(failed_with(flags.parse({"--container-log-max-size=10m"}), "less than 1Mi"));
  EXPECT_FALSE(flags.parse({"--container-log-max-files=1"}));
  EXPECT_TRUE(succeeded(flags.parse({"--pod-logs-dir=/srv/pods/"})));
  EXPECT_EQ(options.logs.dir, "/srv/pods");
}

}  // namespace
}  // namespace minion::executor
