#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include <protozero/pbf_writer.hpp>

#include <gmock/gmock.h>

#include "executor/runtime/docker/logs/copy.h"
#include "executor/runtime/docker/logs/entries.h"
#include "executor/runtime/logs/reader.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor::docker {
namespace {

using namespace test;
using testing::ElementsAre;

class LogCopy : public testing::Test {
 protected:
  enum class Part { kWholeLine, kNotLast, kLast };

  LogCopy() {
    EXPECT_TRUE(succeeded(make_directories(order.pod_dir())));
    add_container("id");
  }

  void add_container(const std::string& id) {
    order.id = ContainerId(id);
    order.container_dir = host.path("docker/" + id);
    dockers_file = host.write("docker/" + id + "/local-logs/container.log", "");
  }

  // As Docker's `local` driver writes it.
  std::string entry(const std::string& text, Part part = Part::kWholeLine) {
    std::string message;
    protozero::pbf_writer fields(message);
    fields.add_string(1, "stdout");
    fields.add_int64(2, (now += 1us).time_since_epoch().count());
    fields.add_bytes(3, text);
    if (part != Part::kWholeLine) {
      fields.add_bool(4, true);
      protozero::pbf_writer metadata(fields, 5);
      if (part == Part::kLast) metadata.add_bool(1, true);
      metadata.add_string(2, "line");
    }
    const std::uint32_t length = htobe32(static_cast<std::uint32_t>(message.size()));
    const std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
    return frame + message + frame;
  }

  static void append(const std::string& path, const std::string& bytes) {
    EXPECT_TRUE(
        succeeded(write_all(open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0600)->get(), bytes)));
  }
  void print(const std::string& text) { append(dockers_file, entry(text)); }

  // Of three files. The oldest is used again, as a file system may use its inode again.
  void rotate_dockers() const {
    const auto move = [&](const char* from, const char* to) {
      ::rename((dockers_file + from).c_str(), (dockers_file + to).c_str());
    };
    move(".2", ".old");
    move(".1", ".2");
    move("", ".1");
    move(".old", "");
    open_file(dockers_file, O_WRONLY | O_CREAT | O_TRUNC, 0600).value();
  }

  // Gives whether lines were lost.
  bool catch_up() {
    for (bool lost = false;; now += 1s) {
      const CopyProgress progress = copy_some(order, now).value();
      lost |= progress.lost_entries;
      if (progress.state == CopyProgress::State::kCaughtUp) return lost;
    }
  }

  ContainerLog log() const { return find_container_log(order.pod_dir(), order.id).value(); }

  std::string copied() {
    EXPECT_FALSE(catch_up());
    const auto reader = run_until_done(loop, open_container_log(loop, log(), {})).value();
    std::string text;
    for (std::string more; !(more = run_until_done(loop, reader->read()).value()).empty();) {
      text += more;
    }
    return text;
  }

  TempDir host;
  Loop loop;
  WallTime now = parse_time("2026-01-02T12:00:00Z").value();
  std::string dockers_file;
  CopyOrder order{.options = {host.path("log/pods"), host.path("log/containers")},
                  .owner = {.id = "self", .root_dir = host.path("root")},
                  .identity = {kube::Uid("uid"), "ns", "web", "main"},
                  .siblings = std::vector<ContainerId>()};
};

TEST_F(LogCopy, AQuietContainerHasAnEmptyFileAndALink) {
  catch_up();
  EXPECT_EQ(read_file(host.path("log/containers/web_ns_main-id.log")), "");
}

TEST_F(LogCopy, PartsOfALineAreMarked) {
  append(dockers_file, entry("a", Part::kNotLast));
  append(dockers_file, entry("", Part::kLast));
  append(dockers_file, entry("b", Part::kNotLast));
  catch_up();
  EXPECT_EQ(read_file(log().path()),
            "2026-01-02T12:00:00.000001000Z stdout P a\n"
            "2026-01-02T12:00:00.000002000Z stdout F \n"
            "2026-01-02T12:00:00.000003000Z stdout P b\n");
}

TEST_F(LogCopy, AnEntryIsCopiedOnceItIsWhole) {
  for (const char byte : entry("slow")) {
    EXPECT_EQ(copied(), "");
    append(dockers_file, {byte});
  }
  EXPECT_EQ(copied(), "slow\n");
}

TEST_F(LogCopy, EntriesThatAFullDiskCutOffAreSkipped) {
  const std::string whole = entry(std::string(100, 'x'));
  order.has_exited = true;
  std::string expected;
  for (std::size_t length = 1; length < whole.size(); ++length) {
    append(dockers_file, whole.substr(0, length));
    print(std::to_string(length));
    expected += fmt::format("{}\n", length);
  }
  EXPECT_EQ(copied(), expected);
}

TEST_F(LogCopy, ItFollowsDockersRotations) {
  std::string expected;
  for (int i = 0; i < 12; ++i) {
    print(std::to_string(i));
    expected += fmt::format("{}\n", i);
    if (i % 2 == 0) {
      ASSERT_EQ(copied(), expected);
    }
    rotate_dockers();
  }
  EXPECT_EQ(copied(), expected);
}

TEST_F(LogCopy, OutrunItSaysSoAndGoesOnWithTheOldestThatIsLeft) {
  print("0");
  catch_up();
  for (const char* text : {"1", "2", "3", "4", "5", "6"}) {
    rotate_dockers();
    print(text);
  }
  EXPECT_TRUE(catch_up());
  EXPECT_EQ(copied(), "0\n4\n5\n6\n");
}

TEST_F(LogCopy, KilledAfterAnyByteItWritesOnlyTheRest) {
  print("first");
  catch_up();
  const std::string position = read_file(log().position_path()).value();
  const std::size_t before = read_file(log().path())->size();
  print("second");
  print("third");
  catch_up();
  const std::string whole = read_file(log().path()).value();
  for (std::size_t size = before; size <= whole.size(); ++size) {
    EXPECT_TRUE(succeeded(replace_file(log().position_path(), position)));
    ASSERT_EQ(::truncate(log().path().c_str(), static_cast<off_t>(size)), 0);
    catch_up();
    ASSERT_EQ(read_file(log().path()), whole);
  }
}

TEST_F(LogCopy, AFileEndsWithTheLineThatFillsIt) {
  order.options.max_size = kibibytes(300);
  std::string expected;
  for (int i = 0; i < 1200; ++i) {
    print(fmt::format("{:1000}", i));
    expected += fmt::format("{:1000}\n", i);
  }
  EXPECT_EQ(copy_some(order, now)->state, CopyProgress::State::kHeldBack);
  EXPECT_EQ(read_file(log().path())->size() / 1024, 300);
  EXPECT_EQ(copied(), expected);
  EXPECT_EQ(list_directory(parent_path(log().path()))->size(), 5);
}

TEST_F(LogCopy, KilledInARotationItMakesTheNewFile) {
  print("old");
  catch_up();
  ASSERT_EQ(::rename(log().path().c_str(), (log().path() + ".20260102-120000").c_str()), 0);
  print("new");
  EXPECT_EQ(copied(), "old\nnew\n");
}

TEST_F(LogCopy, WhatOthersDoToTheFileRepeatsNothingAndCostsNoNewLine) {
  print("removed");
  catch_up();
  EXPECT_TRUE(succeeded(remove_tree(host.path("log"))));
  print("truncated");
  EXPECT_EQ(copied(), "truncated\n");
  EXPECT_TRUE(path_exists(log().link));
  ASSERT_EQ(::truncate(log().path().c_str(), 0), 0);
  print("one");
  catch_up();
  append(log().path(), "somebody's words");
  print("two");
  EXPECT_EQ(copied(), "one\ntwo\n");
}

TEST_F(LogCopy, ADeletedPodsLogDoesNotComeBack) {
  print("late");
  EXPECT_TRUE(succeeded(remove_tree(order.pod_dir())));
  catch_up();
  EXPECT_FALSE(path_exists(order.pod_dir()));
  EXPECT_FALSE(path_exists(host.path("log")));
}

TEST_F(LogCopy, OfDeadMinionsAttemptsOnlyTheOneBeforeStays) {
  for (const char* id : {"first", "second", "third"}) {
    add_container(id);
    catch_up();
    ++order.identity.attempt;
  }
  EXPECT_THAT(list_directory(parent_path(log().path())).value(), ElementsAre("1.log", "2.log"));
}

TEST_F(LogCopy, AStaticPodsNextRunTakesTheName) {
  print("earlier");
  catch_up();
  CopyOrder of_dead_minion = order;
  of_dead_minion.siblings.reset();
  add_container("next");
  print("later");
  catch_up();
  EXPECT_TRUE(succeeded(copy_some(of_dead_minion, now)));
  EXPECT_EQ(copied(), "later\n");
  EXPECT_THAT(list_directory(order.options.links_dir).value(), ElementsAre("web_ns_main-next.log"));
}

TEST_F(LogCopy, ItReadsJsonFileToo) {
  EXPECT_TRUE(succeeded(remove_tree(parent_path(dockers_file))));
  host.write("docker/id/id-json.log",
             R"({"log":"\u003cone\r\n","stream":"stderr","time":"2026-01-02T12:00:00.5Z"})"
             "\n{\"log\":\"cut off\n"
             R"({"log":"end","stream":"stdout","time":"2026-01-02T12:00:01Z"})"
             "\n");
  catch_up();
  EXPECT_EQ(read_file(log().path()),
            "2026-01-02T12:00:00.500000000+00:00 stderr F <one\n"
            "2026-01-02T12:00:01.000000000Z stdout P end\n");
}

}  // namespace
}  // namespace minion::executor::docker
