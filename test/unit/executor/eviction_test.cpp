#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/contract/task.h"
#include "executor/eviction/disk_policy.h"
#include "executor/eviction/pulled_images.h"
#include "fake_node.h"

namespace minion::executor::eviction {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

TEST(DiskUsage, CountsAHardLinkOnceAndFollowsNoOtherLink) {
  const test::TempDir root;
  const std::string big = root.write("volume/big", std::string(1 << 20, 'x'));
  const std::string outside = root.write("outside/big", std::string(1 << 20, 'x'));
  ASSERT_EQ(::link(big.c_str(), root.path("volume/again").c_str()), 0);
  ASSERT_EQ(::symlink(parent_path(outside).c_str(), root.path("volume/symbolic").c_str()), 0);
  const kube::Uid pod("pod");
  const DiskUsage asked{{pod, {{{.path = root.path("volume")}}}}};
  EXPECT_EQ(measure_disk_usage(asked, 0, 1min).at(pod).places.at(0).bytes >> 20, 1);
}

TEST(DiskUsage, APlaceThatIsTooLargeOrDeepDoesNotHoldUpTheOthers) {
  const test::TempDir root;
  root.write("small/file", "x");
  std::string deep = "deep";
  for (int count = 0; count < 3000; ++count) root.write(fmt::format("wide/{}", count), "");
  for (int count = 0; count < 130; ++count) deep += "/d";
  root.write(deep + "/file", "");
  const kube::Uid pod("pod");
  DiskUsage asked;
  for (const char* name : {"wide", "deep", "small", "missing"}) {
    asked[pod].places.push_back({.path = root.path(name)});
  }
  const auto extents = [&](Duration allowed) {
    std::vector<Place::Extent> all;
    const DiskUsage usage = measure_disk_usage(asked, 0, allowed);
    for (const Place& place : usage.at(pod).places) all.push_back(place.extent);
    return all;
  };
  using enum Place::Extent;
  EXPECT_THAT(extents(0s), ElementsAre(kPart, kTooDeep, kWhole, kWhole));
  EXPECT_THAT(extents(1min), ElementsAre(kWhole, kTooDeep, kWhole, kWhole));
  EXPECT_EQ(measure_disk_usage(asked, 0, 1min).at(pod).places.at(0).inodes, 3001);
}

TEST(DiskUsage, FindsAFileThatIsOpenAndDeleted) {
  const test::TempDir root;
  const std::string path = root.write("file", std::string(1 << 20, 'x'));
  const Fd file = open_file(path, O_WRONLY).value();
  struct stat info {};
  ASSERT_EQ(::fstat(file.get(), &info), 0);
  ASSERT_EQ(::unlink(path.c_str()), 0);
  const kube::Uid pod("pod");
  const DiskUsage usage =
      measure_disk_usage({{pod, {.processes = {::getpid()}}}}, info.st_dev, 1min);
  EXPECT_GE(freed_by_eviction(usage.at(pod), Resource::kStorage, info.st_dev), 1 << 20);
}

TEST(FileSystems, ADirectoryIsNotTheWholeOfOne) {
  const test::TempDir root;
  EXPECT_FALSE(identify_file_system(root.path()).value().is_whole);
  EXPECT_TRUE(identify_file_system("/proc").value().is_whole);
}

TEST(PulledImages, AreRememberedUnlessTheyWereThereBefore) {
  const test::TempDir host;
  const WallTime now = WallTime() + 100h;
  const PulledImages first(host.path());
  EXPECT_TRUE(first.note_pull("ours", "a", false, now));
  EXPECT_TRUE(first.note_pull("ours", "b:1", true, now + 1h));
  EXPECT_TRUE(first.note_pull("theirs", "c", true, now));
  first.note_use("ours", now + 2h);
  first.note_use("theirs", now + 2h);

  const std::vector<PulledImage> known = PulledImages(host.path()).read_all();
  ASSERT_EQ(known.size(), 1U);
  EXPECT_THAT(known[0].names, ElementsAre("docker.io/library/a:latest", "docker.io/library/b:1"));
  EXPECT_EQ(known[0].pulled, now);
  EXPECT_EQ(known[0].last_used, now + 2h);
}

// The whole executor, on a host whose gauges the test sets.
class Eviction : public OnFakeMachine {
 protected:
  static constexpr const char* kWithEmptyDir = R"("volumes": [{"name": "v", "emptyDir": {}}],
      "containers": [{"name": "a", "image": "i:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}])";

  Eviction() { pass(100ms); }

  void run(const std::string& pod, const std::string& spec = kOneContainer) {
    const contract::Placement placement{
        .pod_uid = uid_of(pod), .node_name = "n1", .node_ip = "10.0.0.1"};
    agent_.tell(mesos::to_executor::Launch{
        {task_of(pod), pod, mesos::AgentId("agent"), encode_placement(placement)}});
    pass(1s);
    bind_pod(pod, spec);
    pass(1s);
  }

  std::string file_of(const std::string& pod) const {
    return fmt::format("{}/{}/volumes/v/data", machine_.instance().disk_dir(), uid_of(pod));
  }
  void store(const std::string& pod, std::size_t kibibytes) const {
    EXPECT_TRUE(replace_file(file_of(pod), std::string(kibibytes << 10, 'x')));
  }

  // The disk has 10,000 KiB, and a threshold of 1,000.
  void use_small_disk() {
    gauges_.disk = [this] {
      std::int64_t left = kibibytes(10'000 - others_have_).count;
      for (const char* pod : {"a", "b", "c"}) {
        struct stat info {};
        if (::stat(file_of(pod).c_str(), &info) == 0) left -= info.st_size;
      }
      return FileSystemSupply{.bytes = {kibibytes(10'000).count, left}};
    };
  }

  bool node_has(const std::string& condition) const {
    const kube::PodStatus status = kube::decode_pod_status(api_.find("nodes", "n1")["status"]);
    return status.find_condition(condition) != nullptr && status.find_condition(condition)->holds;
  }

  std::int64_t others_have_ = 0;
  fakes::Gauges& gauges_ = *machine_.gauges;
  fakes::SimulatedLoop loop_{timeline_, 1};
  std::unique_ptr<Daemon> executor_ = machine_.start_executor(loop_, [](int /*code*/) {});
};

TEST_F(Eviction, AMinionOnTrialOnlySaysWhichPodItWouldEvict) {
  run("a");
  executor_.reset();
  machine_.handover = {.on_trial = contract::UpgradeOrder()};
  engine_.usage[uid_of("a")] = {.resident = mebibytes(900)};
  gauges_.machine_memory.available = mebibytes(50).count;
  fakes::SimulatedLoop loop(timeline_, 2);
  const auto on_trial = machine_.start_executor(loop, [](int /*code*/) {});
  pass(10s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_THAT(on_trial->report().objection,
              StartsWith("the new minion would evict the pod ns/a: The node was low on"));
  EXPECT_THAT(on_trial->report().pressures, ElementsAre("MemoryPressure"));
}

TEST_F(Eviction, OnePodGoesForMemoryAndTheConditionLastsForTheTransitionPeriod) {
  engine_.containers_ignore_signals = true;
  run("a", std::string(R"("priority": 2000001000, )") + kOneContainer);
  run("b");
  run("c");
  for (const auto& [pod, size] : {std::pair("a", 900), {"b", 300}, {"c", 200}}) {
    engine_.usage[uid_of(pod)] = {.resident = mebibytes(size)};
  }
  gauges_.machine_memory.available = mebibytes(50).count;
  // The memory comes back only after the grace period.
  for (int step = 0; step < 5000 && running().size() == 3; ++step) pass(1ms);
  gauges_.machine_memory.available = mebibytes(350).count;
  pass(3s);
  EXPECT_THAT(running(), ElementsAre("a/a", "c/a"));
  const kube::PodStatus status = stored_status("b");
  EXPECT_EQ(status.reason, "Evicted");
  EXPECT_THAT(status.message, StartsWith("The node was low on resource: memory. "));
  ASSERT_NE(status.find_condition("DisruptionTarget"), nullptr);
  EXPECT_EQ(count_events("EvictionThresholdMet"), 1);

  run("d");
  EXPECT_EQ(stored_status("d").message,
            "Pod was rejected: The node had condition: [MemoryPressure]. ");
  pass(290s);
  EXPECT_TRUE(node_has("MemoryPressure"));
  pass(10s);
  EXPECT_FALSE(node_has("MemoryPressure"));
  EXPECT_EQ(count_events("NodeHasSufficientMemory"), 1);
}

TEST_F(Eviction, APodThatRanUnderAnEarlierMinionIsNotRejected) {
  run("a");
  gauges_.machine_memory.available = mebibytes(50).count;
  pass(3s);
  ASSERT_TRUE(node_has("MemoryPressure"));
  bind_pod("b");
  Json pod = api_.find("pods", "b");
  api_.put("pods", pod.set("status", Json::object({{"startTime", format_time(timeline_.wall())}})));
  const contract::Placement placement{.pod_uid = uid_of("b"), .node_name = "n1"};
  agent_.tell(
      mesos::to_executor::Launch{{.id = task_of("b"), .data = encode_placement(placement)}});
  pass(3s);
  EXPECT_THAT(running(), ElementsAre("a/a", "b/a"));
}

TEST_F(Eviction, ASlowShortageOfDiskTakesOnePodInOrderAndFreesItsFiles) {
  for (const char* pod : {"a", "b", "c"}) run(pod, kWithEmptyDir);
  store("b", 4000);
  store("c", 3000);
  others_have_ = 2100;
  use_small_disk();
  pass(1min);
  EXPECT_THAT(running(), ElementsAre("a/a", "c/a"));
  EXPECT_FALSE(path_exists(file_of("b")));
  for (const auto& [id, container] : engine_.containers())
    EXPECT_NE(container.identity.pod_name, "b");
  EXPECT_TRUE(node_has("DiskPressure"));
}

TEST_F(Eviction, APodsLogFilesCountInTheOrderAndGoWithIt) {
  for (const char* pod : {"a", "b"}) run(pod, kWithEmptyDir);
  const std::string log = write_log("a");
  ASSERT_TRUE(replace_file(log, std::string(5000 << 10, 'x')));
  store("a", 3000);
  store("b", 4000);
  others_have_ = 2100;
  use_small_disk();
  pass(1min);
  EXPECT_THAT(running(), ElementsAre("b/a"));
  EXPECT_FALSE(path_exists(log));
}

TEST_F(Eviction, AFastWriterGoesBeforeAPodThatHasMoreAndALowerPriority) {
  run("a", kWithEmptyDir);
  run("b", std::string(R"("priority": 10, )") + kWithEmptyDir);
  store("a", 7000);
  use_small_disk();
  pass(10s);
  std::size_t size = 0;
  for (; size < 3000 && running().size() == 2; pass(10ms)) store("b", size += 20);
  EXPECT_LT(size, 2500U);
  pass(1min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
}

TEST_F(Eviction, AWriterThatWouldFillTheDiskInTwentySecondsGoesFirstToo) {
  run("a", kWithEmptyDir);
  run("b", kWithEmptyDir);
  store("a", 8000);
  store("b", 800);
  use_small_disk();
  pass(10s);
  for (std::size_t size = 800; size < 2000 && running().size() == 2; pass(100ms)) {
    store("b", size += 5);
  }
  pass(1min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
}

TEST_F(Eviction, NoOtherPodGoesWhileOneThatPassedItsLimitIsBeingCleared) {
  engine_.containers_ignore_signals = true;
  run("a", kWithEmptyDir);
  run("b", R"("volumes": [{"name": "v", "emptyDir": {"sizeLimit": "64Ki"}}], "containers": [
         {"name": "a", "image": "i:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}])");
  store("a", 4000);
  store("b", 4000);
  use_small_disk();
  while (count_events("Evicted") == 0) pass(10ms);
  engine_.hang(20s);
  others_have_ = 1200;
  pass(5min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
}

TEST_F(Eviction, NoPodGoesForADiskThatAnotherFrameworkFills) {
  run("a", kWithEmptyDir);
  store("a", 8);
  use_small_disk();
  for (; others_have_ < 9990; others_have_ += 30) pass(10ms);
  pass(10min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_TRUE(node_has("DiskPressure"));
}

TEST_F(Eviction, APodThatPassesItsOwnLimitIsNoDisruption) {
  run("a", R"("volumes": [{"name": "v", "emptyDir": {"sizeLimit": "64Ki"}}], "containers": [
         {"name": "a", "image": "i:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}])");
  use_small_disk();
  pass(10min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  store("a", 100);
  pass(5s);
  EXPECT_THAT(running(), ElementsAre());
  EXPECT_EQ(stored_status("a").reason, "Evicted");
  EXPECT_EQ(stored_status("a").find_condition("DisruptionTarget"), nullptr);
  EXPECT_FALSE(node_has("DiskPressure"));
}

}  // namespace
}  // namespace minion::executor::eviction
