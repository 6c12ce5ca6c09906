#include <unistd.h>

#include "common/base/random.h"
#include "log_files.h"
#include "logrotate/compressor.h"

namespace minion::logrotate {
namespace {

class ReaderTest : public LogFiles {
 protected:
  static std::string line(char letter) { return std::string(999, letter) + "\n"; }

  void compress() const {
    Compressor compressor(path);
    while (compressor.step().value()) {
    }
  }
};

TEST_F(ReaderTest, WaitsForALogThatIsNotThereYet) {
  Reader reader(path);
  EXPECT_FALSE(reader.found());
  EXPECT_EQ(catch_up(reader), "");
  open(100).write("here\n", now);
  EXPECT_TRUE(reader.found());
  EXPECT_EQ(catch_up(reader), "here\n");
}

TEST_F(ReaderTest, ReadsCompressedAndPlainBackupsInOrder) {
  Writer writer = open(1000);
  writer.write(line('a') + line('b'), now);
  compress();
  writer.write(line('c'), now);
  EXPECT_EQ(names(), (Texts{"executor-2016-10-15T08-30-00.000.log.gz",
                            "executor-2016-10-15T08-30-00.001.log", "executor.log"}));
  EXPECT_EQ(read_all(), line('a') + line('b') + line('c'));
}

TEST_F(ReaderTest, ReadsNothingTwiceWhenItsFileIsRotatedAndCompressed) {
  Writer writer = open(2000);
  Reader reader(path);
  writer.write(line('a'), now);
  EXPECT_EQ(catch_up(reader), line('a'));
  writer.write(line('b') + line('c') + line('d') + line('e'), now);
  compress();
  EXPECT_EQ(catch_up(reader), line('b') + line('c') + line('d') + line('e'));
}

TEST_F(ReaderTest, FollowsALogThatIsTruncatedOrRemoved) {
  Writer writer = open(100);
  Reader reader(path);
  writer.write("a long line\n", now);
  EXPECT_EQ(catch_up(reader), "a long line\n");
  ASSERT_EQ(truncate(path.c_str(), 0), 0);
  writer.write("short\n", now);
  EXPECT_EQ(catch_up(reader), "short\n");
  writer.write("last\n", now);
  ASSERT_EQ(unlink(path.c_str()), 0);
  writer.write("new\n", now);
  EXPECT_EQ(catch_up(reader), "last\nnew\n");
}

TEST_F(ReaderTest, NamesADamagedBackupAndGoesOn) {
  open(1000).write(line('a') + "end\n", now);
  compress();
  ASSERT_EQ(truncate(directory.path("logs/" + names().front()).c_str(), 11), 0);
  Reader reader(path);
  std::array<char, 4096> buffer;
  EXPECT_TRUE(failed_with(reader.read(buffer), "00.000.log.gz is damaged"));
  EXPECT_EQ(catch_up(reader), "end\n");
}

TEST_F(ReaderTest, SeesTheSameBytesAtEveryStepOfACompression) {
  std::string input;
  for (int i = 0; i < 300; ++i) input += line('a');
  open(200'000).write(input, now);
  Compressor compressor(path);
  while (compressor.step().value()) ASSERT_EQ(read_all(), input);
  EXPECT_TRUE(names().front().ends_with(".log.gz"));
}

TEST_F(ReaderTest, FinishesACompressionThatWasCutShort) {
  open(1000).write(line('a') + "end\n", now);
  directory.write("logs/.executor.log.gz.new", "half");
  directory.write("logs/executor-2016-10-15T08-30-00.000.log.gz", "stale");
  EXPECT_EQ(read_all(), line('a') + "end\n");
  compress();
  EXPECT_EQ(names(), (Texts{"executor-2016-10-15T08-30-00.000.log.gz", "executor.log"}));
  EXPECT_EQ(read_all(), line('a') + "end\n");
}

TEST_F(ReaderTest, LeavesPlainABackupThatCompressionWouldTakeOverTheLimit) {
  Random random(1);
  std::string noise;
  while (noise.size() < 1500) noise += static_cast<char>('\n' + 1 + random.below(255));
  open(1000).write(noise, now);
  compress();
  EXPECT_EQ(names(), (Texts{"executor-2016-10-15T08-30-00.000.log", "executor.log"}));
}

TEST_F(ReaderTest, DoesNotBringBackABackupThatWasPrunedDuringItsCompression) {
  Writer writer = open(1000, 1);
  writer.write(line('a') + line('b'), now);
  Compressor compressor(path);
  ASSERT_TRUE(compressor.step().value());
  writer.write(line('c'), now);
  while (compressor.step().value()) {
  }
  EXPECT_EQ(read_all(), line('b') + line('c'));
}

}  // namespace
}  // namespace minion::logrotate
