#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/base/random.h"
#include "common/base/strings.h"
#include "log_files.h"

namespace minion::logrotate {
namespace {

using WriterTest = LogFiles;

// While it lives, no file of this process grows beyond `room`.
class FullDisk {
 public:
  explicit FullDisk(rlim_t room) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{room, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(WriterTest, RotatesAtLineEndsUnderTimestampedNames) {
  Writer writer = open(10);
  writer.write("one\ntwo\nthree\nfour\nfive\n", now);
  EXPECT_EQ(names(), (Texts{"executor-2016-10-15T08-30-00.000.log",
                            "executor-2016-10-15T08-30-00.001.log", "executor.log"}));
  EXPECT_EQ(contents(), (Texts{"one\ntwo\n", "three\n", "four\nfive\n"}));
}

TEST_F(WriterTest, CutsOnlyALineThatFitsInNoFile) {
  Writer writer = open(10);
  writer.write("a\n0123456789abc\nb\n", now);
  EXPECT_EQ(contents(), (Texts{"a\n", "0123456789", "abc\nb\n"}));
}

TEST_F(WriterTest, HoldsAnUnfinishedLineUntilItIsKnownToFit) {
  Writer writer = open(10);
  writer.write("one\ntw", now);
  EXPECT_EQ(contents(), Texts{"one\n"});
  writer.write("enty-one\n", now);
  writer.write("!", now);
  writer.flush(RestOfLine::kNever, now);
  EXPECT_EQ(contents(), (Texts{"one\n", "twenty-one", "\n!"}));
}

TEST_F(WriterTest, StartsALateLineWhereItHasRoom) {
  Writer writer = open(10);
  writer.write("seventy\nx", now);
  writer.flush(RestOfLine::kLate, now);
  EXPECT_FALSE(writer.has_backlog());
  EXPECT_EQ(contents(), (Texts{"seventy\n", "x"}));
}

TEST_F(WriterTest, HoldsBackABoundedPartOfAnEndlessLine) {
  const std::string piece(kLongestWholeLine / 16, 'x');
  Writer writer = open(3 * kLongestWholeLine);
  writer.write(std::string(2 * kLongestWholeLine, '\n'), now);
  for (std::size_t given = 1; given <= 20; ++given) {
    writer.write(piece, now);
    EXPECT_EQ(writer.has_backlog(), given * piece.size() <= kLongestWholeLine) << given;
  }
}

TEST_F(WriterTest, KeepsEveryByteInOrderWhateverTheLinesAndTheReads) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    ASSERT_TRUE(succeeded(remove_tree(parent_path(path))));
    Random random(seed);
    const std::size_t limit = 20 + random.below(400);
    const bool lines_fit = seed % 2 == 0;
    std::string input;
    while (input.size() < 20 * limit) {
      input += random.hex(random.below(lines_fit ? limit : 3 * limit)) + "\n";
    }

    Writer writer = open(static_cast<std::int64_t>(limit));
    Reader follower(path);
    std::string followed;
    for (std::string_view rest = input; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random.below(2 * limit));
      // The clock stands still, or runs backwards.
      writer.write(piece, now - random.below(3) * 1h);
      rest.remove_prefix(piece.size());
      if (random.below(3) == 0) followed += catch_up(follower);
    }
    writer.flush(RestOfLine::kNever, now);

    EXPECT_EQ(join(contents(), ""), input);
    EXPECT_EQ(followed + catch_up(follower), input);
    for (const std::string& file : contents()) {
      EXPECT_LE(file.size(), limit);
      EXPECT_FALSE(file.empty());
      EXPECT_TRUE(!lines_fit || file.ends_with('\n'));
    }
  }
}

TEST_F(WriterTest, ContinuesWhereAnEarlierWriterStopped) {
  open(10).write("one\ntwo\nthree\n", now);
  open(10).write("4\nseventeen\n", now - 24h);
  EXPECT_EQ(contents(), (Texts{"one\ntwo\n", "three\n4\n", "seventeen\n"}));
}

TEST_F(WriterTest, PrunesByCountAndLeavesOtherFilesAlone) {
  const Texts others = {"executor-2016-10-15T08-30-00.000.log.keep", "executor-notes.log",
                        "proxy-2016-10-15T08-30-00.000.log"};
  for (const auto& name : others) directory.write("logs/" + name, "");
  open(2, 2).write("1\n2\n3\n4\n5\n", now);
  EXPECT_EQ(read_all(), "3\n4\n5\n");
  for (const auto& name : others) EXPECT_TRUE(path_exists(directory.path("logs/" + name))) << name;
}

TEST_F(WriterTest, PrunesByTheAgeInTheName) {
  directory.write("logs/executor-2016-10-08T08-29-59.999.log.gz", "");
  directory.write("logs/executor-2016-10-08T08-30-00.000.log", "");
  ASSERT_TRUE(succeeded(Backups(path).prune({.max_age_days = 0}, now)));
  EXPECT_EQ(names().size(), 2);
  ASSERT_TRUE(succeeded(Backups(path).prune({.max_age_days = 7}, now)));
  EXPECT_EQ(names(), Texts{"executor-2016-10-08T08-30-00.000.log"});
}

TEST_F(WriterTest, FollowsTheNameWhateverHappensToTheFile) {
  Writer writer = open(10);
  const auto expect_after_writing = [&](std::string_view line, const Texts& expected) {
    writer.write(line, now);
    EXPECT_EQ(contents(), expected);
  };
  expect_after_writing("first\n", {"first\n"});
  ASSERT_EQ(truncate(path.c_str(), 0), 0);
  expect_after_writing("emptied\n", {"emptied\n"});
  ASSERT_EQ(unlink(path.c_str()), 0);
  expect_after_writing("removed\n", {"removed\n"});
  ASSERT_EQ(std::rename(path.c_str(), (path + ".1").c_str()), 0);
  expect_after_writing("moved\n", {"moved\n", "removed\n"});
  ASSERT_TRUE(succeeded(remove_tree(parent_path(path))));
  expect_after_writing("no dir\n", {"no dir\n"});
  ASSERT_TRUE(succeeded(replace_file(path, "replaced\n")));
  expect_after_writing("full\n", {"replaced\n", "full\n"});
  EXPECT_EQ(writer.dropped().count, 0);
}

TEST(LinkedLog, IsRotatedBesideItsTarget) {
  for (const bool linked_first : {true, false}) {
    const test::TempDir root;
    const std::string real = root.write("other/real.log", "");
    const auto link = [&] {
      unlink(root.path("x.log").c_str());
      ASSERT_EQ(symlink("other/real.log", root.path("x.log").c_str()), 0);
    };
    if (linked_first) link();
    Writer writer = Writer::open(root.path("x.log"), {.max_size = Bytes(5)}).value();
    if (!linked_first) link();
    writer.write("one\ntwo\n", WallClock::now());
    EXPECT_EQ(read_file(real), "two\n");
    EXPECT_EQ(list_directory(root.path()).value(), (Texts{"other", "x.log"}));
    EXPECT_EQ(list_directory(root.path("other")).value().size(), 2);
  }
}

TEST_F(WriterTest, KeepsTheModeThatAnOperatorSet) {
  Writer writer = open(2);
  ASSERT_EQ(chmod(path.c_str(), 0600), 0);
  writer.write("1\n2\n", now);
  struct stat status {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & ACCESSPERMS, 0600);
}

TEST_F(WriterTest, NeverWaitsOnAPipeInTheLogsPlace) {
  Writer writer = open(1000);
  ASSERT_EQ(unlink(path.c_str()), 0);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  writer.write("lost\n", now);
  EXPECT_TRUE(contains(writer.problem(), "executor.log is not a regular file"));
  EXPECT_TRUE(failed_with(Writer::open(path, {}), "not a regular file"));

  ASSERT_EQ(unlink(path.c_str()), 0);
  writer.write("kept\n", now);
  EXPECT_EQ(read_all(),
            "2016-10-15T08:30:00.000Z WARN  5 bytes of this log were dropped: not a regular "
            "file\nkept\n");
}

TEST_F(WriterTest, OnAFullDiskKeepsItsBackupsAndThenCountsTheLoss) {
  const std::string full_file = std::string(255, 'x') + "\n";
  Writer writer = open(256, 2);
  writer.write(full_file + full_file + "good\n", now);
  const Texts before = contents();
  {
    const FullDisk full(8);
    for (int i = 0; i < 100; ++i) writer.write("0123456789\n", now);
  }
  EXPECT_TRUE(contains(writer.problem(), "cannot write to " + path));
  EXPECT_EQ(contents(), (Texts{before[0], before[1], "good\n012"}));

  writer.flush(RestOfLine::kLate, now);
  writer.write("back\n", now);
  EXPECT_EQ(contents().back(),
            "good\n012\n2016-10-15T08:30:00.000Z WARN  1097 bytes of this log were dropped: File "
            "too large\nback\n");
  EXPECT_EQ(writer.problem(), "");
  EXPECT_EQ(writer.dropped().count, 1097);
}

TEST_F(WriterTest, LeavesNoHalfOfANotice) {
  Writer writer = open(256);
  for (const rlim_t room : {0, 20}) {
    const FullDisk full(room);
    writer.write("lost\n", now);
  }
  EXPECT_EQ(read_all(), "");
  writer.flush(RestOfLine::kNever, now);
  EXPECT_TRUE(contains(read_all(), " 10 bytes of this log were dropped"));
}

TEST(PolicyTest, ReadsSizesAndRefusesAForgottenUnit) {
  Policy policy;
  FlagSet flags("test", "", "");
  add_flags(flags, policy);
  ASSERT_TRUE(succeeded(flags.parse({"--max-log-size=1.5Ki"})));
  EXPECT_EQ(policy.max_size.count, 1536);
  for (const char* size : {"0", "10", "10m", "-1Mi"}) {
    EXPECT_TRUE(failed_with(flags.parse({"--max-log-size", size}), "write a size such as 10Mi"));
  }
}

}  // namespace
}  // namespace minion::logrotate
