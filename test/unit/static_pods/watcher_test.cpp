#include "static-pods/watcher.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "pods.h"
#include "static-pods/archive.h"
#include "static-pods/debouncer.h"
#include "support/temp_dir.h"

namespace minion::static_pods {

struct Debouncing : testing::Test {
  // The pods after the files have been seen, and seen again when that long has passed.
  std::string after(Duration time, const Snapshot& snapshot) {
    debouncer.observe(snapshot, now);
    debouncer.observe(snapshot, now += time);
    return pods_of(debouncer.manifests());
  }

  Debouncer debouncer{{{"web.yaml", pod_yaml("web")}}, 1s};
  TimePoint now;
};

TEST_F(Debouncing, AChangeCountsOnceItHasSettled) {
  EXPECT_EQ(after(900ms, {{{"web.yaml", pod_yaml("web", "v2")}}}), "web=v1");
  EXPECT_EQ(after(900ms, {{{"web.yaml", pod_yaml("web", "v3")}}}), "web=v1");
  EXPECT_EQ(debouncer.next_due(), now + 100ms);
  EXPECT_EQ(after(100ms, {{{"web.yaml", pod_yaml("web", "v3")}}}), "web=v3");
  EXPECT_EQ(debouncer.next_due(), std::nullopt);
}

TEST_F(Debouncing, ARemovalTakesTwiceAsLong) {
  EXPECT_EQ(after(1900ms, {}), "web=v1");
  EXPECT_EQ(after(100ms, {}), "");
}

TEST_F(Debouncing, AValidStartOfTheOldFileTakesTenTimesAsLong) {
  const std::string whole = pod_yaml("web");
  const Snapshot cut{{{"web.yaml", whole.substr(0, whole.size() - 2)}}};
  EXPECT_EQ(after(9s, cut), "web=v1");
  EXPECT_EQ(after(1s, cut), "web=v");
}

TEST_F(Debouncing, ABrokenFileKeepsItsPodsAndHoldsUpNoOther) {
  EXPECT_EQ(after(1h, {{{"web.yaml", "a: ["}, {"db.yaml", pod_yaml("db")}}}), "db=v1 web=v1");
  EXPECT_TRUE(contains(lines_of(debouncer.problems()), "the file's last good pods are kept"));
  EXPECT_EQ(after(1h, {.problems = {{.file = "web.yaml", .text = "unreadable"}}}), "web=v1");
}

TEST_F(Debouncing, ARenamedFileNeverLosesItsPod) {
  for (int second = 0; second < 4; ++second) {
    EXPECT_EQ(after(1s, {{{"new.yaml", pod_yaml("web")}}}), "web=v1");
  }
  EXPECT_EQ(debouncer.manifests().at(0).file, "new.yaml");
  EXPECT_EQ(lines_of(debouncer.problems()), "");
}

TEST_F(Debouncing, APodThatMovesToAnotherFileIsNeverLost) {
  after(1s, {{{"web.yaml", pod_yaml("web") + "---\n" + pod_yaml("db")}}});
  const Snapshot moved{{{"web.yaml", pod_yaml("web")}, {"db.yaml", pod_yaml("db")}}};
  EXPECT_EQ(after(1s, moved), "web=v1 db=v1");
  EXPECT_EQ(after(9s, moved), "db=v1 web=v1");
}

TEST_F(Debouncing, ANewcomerCannotTakeARunningPodsName) {
  EXPECT_EQ(after(1h, {{{"a", pod_yaml("web", "v2")}, {"web.yaml", pod_yaml("web")}}}), "web=v1");
  EXPECT_EQ(after(1h, {{{"a", pod_yaml("web", "v2")}}}), "web=v2");
}

TEST_F(Debouncing, ABackupRunsOnlyWithoutItsOriginalAndNeverInSilence) {
  const std::string old = pod_yaml("web", "v0");
  EXPECT_EQ(after(1h, {{{"web.yaml", pod_yaml("web")}, {"web.yaml.bak", old}}}), "web=v1");
  EXPECT_EQ(after(1h, {{{"web.yaml.bak", old}}}), "web=v0");
  EXPECT_TRUE(contains(lines_of(debouncer.problems()), "looks like a backup, but its pods run"));
}

// Polling is out of reach here, so that a change that inotify misses fails its test.
struct Watching : testing::Test {
  void start(std::string_view source, Duration settle_time = 50ms) {
    watcher.reset();
    const Watcher::Options options{dir.path(source), dir.path("root"), 1h, settle_time};
    watcher.emplace(loop, options, [this] { told.push_back(pods()); });
  }

  std::string pods() const { return pods_of(watcher->manifests()); }
  std::string problems() const { return join(watcher->problems(), "\n"); }

  testing::AssertionResult eventually(const std::function<bool()>& condition) {
    Timer pause(loop);
    for (const TimePoint deadline = Clock::now() + 60s; !condition(); loop.run()) {
      if (Clock::now() > deadline) return testing::AssertionFailure() << pods() << problems();
      pause.after(5ms, [this] { loop.stop(); });
    }
    return testing::AssertionSuccess();
  }

  testing::AssertionResult is_told(const std::string& expected) {
    return eventually([&] { return !told.empty() && told.back() == expected; });
  }

  testing::AssertionResult reports(std::string_view part) {
    return eventually([&] { return static_cast<bool>(contains(problems(), part)); });
  }

  test::TempDir dir;
  Loop loop;
  std::optional<Watcher> watcher;
  std::vector<std::string> told;
};

TEST_F(Watching, FollowsADirectory) {
  dir.write("pods/web.yaml", pod_yaml("web"));
  start("pods");
  EXPECT_TRUE(watcher->has_been_read());
  EXPECT_EQ(pods(), "web=v1");
  dir.write("pods/web.yaml", pod_yaml("web", "v2"));
  EXPECT_TRUE(is_told("web=v2"));
  ASSERT_TRUE(succeeded(remove_tree(dir.path("pods/web.yaml"))));
  EXPECT_TRUE(is_told(""));
}

TEST_F(Watching, WaitsForASourceThatIsMissing) {
  start("pods");
  EXPECT_FALSE(watcher->has_been_read());
  EXPECT_TRUE(reports("No such file"));
  dir.write("pods/web.yaml", pod_yaml("web"));
  EXPECT_TRUE(is_told("web=v1"));
  EXPECT_EQ(problems(), "");
}

TEST_F(Watching, KeepsThePodsOfADirectoryThatIsBeingSwapped) {
  dir.write("pods/web.yaml", pod_yaml("web"));
  dir.write("next/web.yaml", pod_yaml("web", "v2"));
  start("pods");
  ASSERT_EQ(std::rename(dir.path("pods").c_str(), dir.path("old").c_str()), 0);
  EXPECT_TRUE(reports("the last good pods are kept"));
  ASSERT_EQ(std::rename(dir.path("next").c_str(), dir.path("pods").c_str()), 0);
  EXPECT_TRUE(is_told("web=v2"));
  EXPECT_EQ(told.size(), 1U);
}

TEST_F(Watching, LeavesAFileAloneWhileItIsOpenForWriting) {
  dir.write("pods/web.yaml", pod_yaml("web"));
  start("pods");
  auto file = open_file(dir.path("pods/web.yaml"), O_WRONLY | O_TRUNC);
  ASSERT_TRUE(succeeded(write_all(file.value().get(), pod_yaml("web", "v2"))));
  dir.write("pods/db.yaml", pod_yaml("db"));
  EXPECT_TRUE(is_told("db=v1 web=v1"));
  file->reset();
  EXPECT_TRUE(is_told("db=v1 web=v2"));
}

TEST_F(Watching, ALoneFileMayBeRemovedAndComeBack) {
  dir.write(".web", pod_yaml("web"));
  start(".web");
  ASSERT_TRUE(succeeded(remove_tree(dir.path(".web"))));
  EXPECT_TRUE(is_told(""));
  start(".web");
  EXPECT_TRUE(watcher->has_been_read());
  dir.write(".web", pod_yaml("web", "v2"));
  EXPECT_TRUE(is_told("web=v2"));
}

TEST_F(Watching, AZipThatIsHalfWrittenChangesNothing) {
  dir.write("pods.zip", pack_zip({{"web.yaml", pod_yaml("web")}}).value());
  start("pods.zip");
  const std::string next = pack_zip({{"web.yaml", pod_yaml("web", "v2")}}).value();
  dir.write("pods.zip", "");
  EXPECT_TRUE(reports("neither an archive nor a manifest"));
  dir.write("pods.zip", next.substr(0, next.size() / 2));
  EXPECT_TRUE(reports("cut short"));
  dir.write("pods.zip", next);
  EXPECT_TRUE(is_told("web=v2"));
  EXPECT_EQ(told.size(), 1U);
}

TEST_F(Watching, TheLastGoodFilesOutliveARestart) {
  for (const std::string name : {"broken", "changed", "removed"}) {
    dir.write("pods/" + name, pod_yaml(name));
  }
  start("pods");
  dir.write("pods/broken", "a: [");
  dir.write("pods/changed", pod_yaml("changed", "v2"));
  ASSERT_TRUE(succeeded(remove_tree(dir.path("pods/removed"))));
  start("pods");
  EXPECT_FALSE(watcher->has_been_read());
  EXPECT_TRUE(is_told("broken=v1 changed=v2"));
  EXPECT_EQ(told.size(), 1U);
  EXPECT_TRUE(reports("static pod broken, line 1: invalid YAML"));
}

TEST_F(Watching, ADamagedOrForeignStateIsPassedOver) {
  dir.write("pods/web.yaml", pod_yaml("web"));
  dir.write("other/web.yaml", "a: [");
  for (const auto* state : {"", "{\"version\": 2}\n"}) {
    dir.write("root/static-pods.state", state);
    start("pods");
    EXPECT_EQ(pods(), "web=v1");
  }
  start("other");
  EXPECT_TRUE(watcher->has_been_read());
  EXPECT_EQ(pods(), "");
}

TEST_F(Watching, AReloadNeitherWaitsForTheFilesToSettleNorReadsThemOnTheLoop) {
  dir.write("pods/web.yaml", pod_yaml("web"));
  start("pods", 1h);
  dir.write("pods/web.yaml", pod_yaml("web", "v2"));
  watcher->reload();
  EXPECT_EQ(pods(), "web=v1");
  EXPECT_TRUE(is_told("web=v2"));
}

}  // namespace minion::static_pods
