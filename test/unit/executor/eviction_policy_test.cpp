#include <gmock/gmock.h>

#include "executor/eviction/disk_policy.h"
#include "executor/eviction/pressure.h"
#include "executor/eviction/pulled_images.h"
#include "executor/eviction/ranking.h"
#include "executor/eviction/thresholds.h"
#include "support/results.h"

namespace minion::executor::eviction {
namespace {

using testing::ElementsAre;
using Kind = Place::Kind;

constexpr std::int64_t kMi = 1 << 20;

kube::PodSpec spec_of(const std::string& inside) {
  return kube::decode_pod_spec(Json::parse("{" + inside + "}").value());
}

TEST(EvictionThresholds, AreQuantitiesOrSharesOfTheCapacity) {
  struct Case {
    std::string_view text;
    Signal signal;
    std::int64_t of_thousand;
  };
  for (const auto& [text, signal, expected] : std::initializer_list<Case>{
           {kDefaultThresholds, Signal::kMemory, 100 * kMi},
           {kDefaultThresholds, Signal::kNodeFs, 100},
           {kDefaultThresholds, Signal::kNodeFsInodes, 50},
           {kDefaultThresholds, Signal::kImageFs, 150},
           {kDefaultThresholds, Signal::kImageFsInodes, 50},
           {kDefaultThresholds, Signal::kPids, 100},
           {" memory.available < 7.5% , pid.available<1k,", Signal::kMemory, 75},
           {" memory.available < 7.5% , pid.available<1k,", Signal::kPids, 1000},
           {"memory.available<1Gi", Signal::kNodeFs, 0},
           {"nodefs.available<100%", Signal::kNodeFs, 0},
           {"nodefs.available<0%", Signal::kNodeFs, 0},
           {"containerfs.available<5%", Signal::kImageFs, 0},
           {"", Signal::kMemory, 0}}) {
    EXPECT_EQ(Thresholds::parse(text).value().of(signal, 1000), expected) << text;
  }
}

TEST(EvictionThresholds, AMistakeIsNamed) {
  for (const auto& [text, complaint] : {std::pair("memory.available>1Gi", "is no threshold"),
                                        {"memory.free<1Gi", "the signals are memory.available, "},
                                        {"memory.available<1GB", "memory.available: "},
                                        {"memory.available<0", "not positive"},
                                        {"nodefs.available<101%", "not a percentage"},
                                        {"nodefs.available<-1%", "not a percentage"},
                                        {"nodefs.available<nan%", "not a percentage"},
                                        {"nodefs.available<%", "not a percentage"}}) {
    EXPECT_TRUE(test::failed_with(Thresholds::parse(text), complaint)) << text;
  }
}

TEST(EvictionRanking, IsByRequestThenPriorityThenExcess) {
  const std::vector<Candidate> pods = {
      {kube::Uid("within, high"), 9, 100, 99},   {kube::Uid("far within"), 0, 900, 500},
      {kube::Uid("at its request"), 0, 50, 50},  {kube::Uid("over, high"), 9, 0, 800},
      {kube::Uid("a little over"), 0, 300, 310}, {kube::Uid("far over"), 0, 0, 200},
      {kube::Uid("over, low"), -1, 0, 1}};
  std::vector<std::string> order;
  for (const Candidate& each : rank(pods)) order.push_back(each.pod.str());
  EXPECT_THAT(order, ElementsAre("over, low", "far over", "a little over", "over, high",
                                 "at its request", "far within", "within, high"));
}

TEST(EvictionRanking, NoPodGoesInVain) {
  struct Case {
    const char* what;
    std::int64_t available;           // The threshold is 10,000.
    std::vector<std::int64_t> usage;  // In order of rising priority.
    const char* victim;
  };
  for (const Case& each : std::initializer_list<Case>{
           {"the first has nothing", 9000, {0, 5000}, "1"},
           {"the first has next to nothing", 9000, {20, 5000}, "1"},
           {"it takes both", 9000, {600, 600}, "0"},
           {"somebody else filled it", 6000, {600, 600}, ""},
           {"somebody else only just crossed the line", 9999, {20, 20}, ""},
           {"it is full, and the pods have little", 0, {20, 400}, ""},
           {"it is nearly full, and a pod would double what is left", 1500, {20, 2000}, "1"},
           {"many small pods", 9500, std::vector<std::int64_t>(10, 100), "0"},
           {"it is overdrawn by more than the pods have", -5000, {2000, 2000}, ""},
           {"it is overdrawn by a pod", -5000, {7000}, "0"},
           {"no pod", 0, {}, ""}}) {
    std::vector<Candidate> pods;
    for (const std::int64_t usage : each.usage) {
      pods.push_back({kube::Uid(std::to_string(pods.size())), std::ssize(pods), 0, usage});
    }
    const Observation shortage{.available = each.available, .threshold = 10'000};
    EXPECT_EQ(choose_victim(pods, shortage).value_or(kube::Uid()).str(), each.victim) << each.what;
  }
}

TEST(EvictionRanking, TheMessageNamesTheContainersAboveTheirRequests) {
  const auto pod = spec_of(R"("containers": [{"name": "a"},
      {"name": "b", "resources": {"requests": {"memory": "9Mi"}}}])");
  EXPECT_EQ(eviction_message({Resource::kMemory, "", 5 * kMi, 100 * kMi}, pod,
                             {{"a", 2 * kMi}, {"b", 8 * kMi}}),
            "The node was low on resource: memory. Threshold quantity: 100Mi, available: 5Mi. "
            "Container a was using 2Mi, request is 0, has larger consumption of memory. ");
}

TEST(EvictionPace, FollowsTheMarginAndTheFall) {
  struct Case {
    std::int64_t available;  // In MB, as is the fall. The threshold is 100.
    double fall;
    Duration wait;
  };
  for (const auto& [available, fall, wait] : std::initializer_list<Case>{{100'000, 0, 1s},
                                                                         {2050, 0, 500ms},
                                                                         {101, 0, 100ms},
                                                                         {0, 1000, 100ms},
                                                                         {300, 1000, 50ms},
                                                                         {101, 1000, 10ms},
                                                                         {80, 1000, 20ms}}) {
    EXPECT_EQ(
        time_to_next_look({Resource::kStorage, "", available * 1'000'000, 100'000'000, fall * 1e6}),
        wait)
        << available;
  }
}

TEST(EvictionPace, AFallOutlastsAPauseAndThenFades) {
  Trend trend;
  const TimePoint start = TimePoint() + 1h;
  EXPECT_EQ(trend.update(1000, start), 0);
  EXPECT_DOUBLE_EQ(trend.update(900, start + 100ms), 1000);
  EXPECT_GT(trend.update(900, start + 300ms), 500);
  EXPECT_LT(trend.update(900, start + 5s), 1);
}

TEST(AdmissionUnderPressure, IsAKubelets) {
  const std::string plain = R"("containers": [{"name": "a"}])";
  const std::string burstable = R"("containers": [{"resources": {"requests": {"cpu": "1"}}}])";
  const auto tolerating = [&](const char* toleration) {
    return fmt::format(R"("tolerations": [{{{}}}], {})", toleration, plain);
  };
  struct Case {
    Pressure pressure;
    std::string spec;
    const char* conditions;
  };
  for (const auto& [pressure, spec, conditions] : std::initializer_list<Case>{
           {{}, plain, nullptr},
           {{.memory = true}, plain, "MemoryPressure"},
           {{.memory = true}, burstable, nullptr},
           {{.memory = true}, tolerating(R"("operator": "Exists")"), nullptr},
           {{.memory = true},
            tolerating(R"("key": "node.kubernetes.io/memory-pressure")"),
            nullptr},
           {{.memory = true},
            tolerating(R"("key": "other", "operator": "Exists")"),
            "MemoryPressure"},
           {{.memory = true},
            tolerating(R"("operator": "Exists", "effect": "NoExecute")"),
            "MemoryPressure"},
           {{.disk = true}, tolerating(R"("operator": "Exists")"), "DiskPressure"},
           {{.memory = true, .pids = true}, burstable, "MemoryPressure PIDPressure"},
           {{true, true, true}, R"("priority": 2000000000, )" + plain, nullptr}}) {
    EXPECT_EQ(
        refusal_under(pressure, spec_of(spec)).value_or(""),
        conditions != nullptr ? fmt::format("The node had condition: [{}]. ", conditions) : "")
        << spec;
  }
}

Place holding(Kind kind, const std::string& name, std::int64_t mebibytes, bool running = true,
              Place::Extent extent = Place::Extent::kWhole) {
  return {kind, name,  name + std::to_string(static_cast<int>(kind)), running, 1, mebibytes * kMi,
          1,    extent};
}

TEST(StorageLimits, CoverTheLayerTheLogsAndTheEmptyDirs) {
  const auto pod = spec_of(R"(
      "volumes": [{"name": "v", "emptyDir": {"sizeLimit": "8Mi"}}, {"name": "w", "emptyDir": {}}],
      "containers": [{"name": "a", "resources": {"limits": {"ephemeral-storage": "10Mi"}}},
                     {"name": "b", "resources": {"limits": {"ephemeral-storage": "20Mi"}}}])");
  const std::string of_pod =
      "Pod ephemeral local storage usage exceeds the total limit of containers 30Mi. ";
  for (
      const auto& [places, breach] : std::vector<std::pair<std::vector<Place>, std::string>>{
          {{holding(Kind::kEmptyDir, "v", 8), holding(Kind::kLayer, "a", 10)}, ""},
          {{holding(Kind::kEmptyDir, "v", 9)},
           R"(Usage of EmptyDir volume "v" exceeds the limit "8Mi". )"},
          {{holding(Kind::kLayer, "a", 6), holding(Kind::kLog, "a", 5)},
           R"(Container a exceeded its local ephemeral storage limit "10Mi". )"},
          {{holding(Kind::kEmptyDir, "w", 20), holding(Kind::kLayer, "b", 11)}, of_pod},
          {{holding(Kind::kPodDir, "", 31)}, of_pod},
          {{holding(Kind::kLayer, "a", 99, false), holding(Kind::kHostPath, "", 99)}, ""},
          {{holding(Kind::kEmptyDir, "v", 0, true, Place::Extent::kTooDeep)},
           R"(Usage of EmptyDir volume "v" cannot be measured: its directories nest more than 128 deep)"}}) {
    EXPECT_EQ(check_storage_limits(pod, {places}).breach.value_or(""), breach);
  }
  EXPECT_EQ(check_storage_limits(pod, {{holding(Kind::kLog, "a", 7)}}).headroom, mebibytes(3));
  EXPECT_TRUE(has_storage_limits(pod));
  EXPECT_FALSE(has_storage_limits(
      spec_of(R"("volumes": [{"emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}}])")));
}

TEST(FastWriters, AreThoseThatCausedTheFall) {
  using Change = std::pair<PodDiskUsage, PodDiskUsage>;
  const auto grows = [](Kind kind, std::int64_t by, std::int64_t written = 0) {
    return Change{{{holding(kind, "p", 1)}},
                  {.places = {holding(kind, "p", 1 + by)}, .written_to_disk = written * kMi}};
  };
  const auto sends = [&](bool counts_writes) {
    Change change = grows(Kind::kHostPath, 100);
    change.second.written = 100 * kMi;
    change.second.places[0].counts_writes = counts_writes;
    return change;
  };
  const Place vast = holding(Kind::kEmptyDir, "p", 1, true, Place::Extent::kPart);
  const auto open = [&](std::int64_t size, bool deleted) {
    return PodDiskUsage{.places = {vast}, .open_files = {{{1, 7}, {1, size * kMi, deleted}}}};
  };
  const auto to_disk = [&](std::int64_t size) {
    return Change{{{vast}}, {.places = {vast}, .written_to_disk = size * kMi}};
  };
  struct Case {
    const char* what;
    Change pod;
    bool is_writer;
  };
  for (const Case& each : std::initializer_list<Case>{
           {"an emptyDir", grows(Kind::kEmptyDir, 100), true},
           {"a layer", grows(Kind::kLayer, 100), true},
           {"a log is rotated", grows(Kind::kLog, 100), false},
           {"somebody else", grows(Kind::kEmptyDir, 5), false},
           {"its hostPath", grows(Kind::kHostPath, 100, 100), true},
           {"somebody else in its hostPath", grows(Kind::kHostPath, 100), false},
           {"somebody else, while it writes to a socket", sends(true), false},
           {"its hostPath on a tmpfs", sends(false), true},
           {"an open file among very many", {open(1, false), open(101, false)}, true},
           {"a deleted file", {{{vast}}, open(100, true)}, true},
           {"small files among very many", to_disk(100), true},
           {"overwriting among very many", to_disk(900), false}}) {
    const PodDiskUsage hoard{{holding(Kind::kEmptyDir, "h", 5000)}};
    const kube::Uid pod("pod");
    const kube::Uid hoarder("hoarder");
    const DiskSample before{TimePoint(), 1000 * kMi, {{pod, each.pod.first}, {hoarder, hoard}}};
    const DiskSample after{TimePoint() + 1s, 900 * kMi, {{pod, each.pod.second}, {hoarder, hoard}}};
    const std::set<kube::Uid> writers = find_writers(before, after, 1);
    EXPECT_FALSE(writers.contains(hoarder)) << each.what;
    EXPECT_EQ(writers.contains(pod), each.is_writer) << each.what;
  }
}

TEST(FastWriters, AreNotPodsThatTheLastSampleDidNotKnow) {
  const DiskSample after{
      TimePoint() + 1s, 400 * kMi, {{kube::Uid("old"), {{holding(Kind::kEmptyDir, "p", 5000)}}}}};
  EXPECT_TRUE(find_writers({TimePoint(), 500 * kMi}, after, 1).empty());
}

TEST(FastWriters, OfInodesAreThoseThatMakeMostOfTheNewFiles) {
  const kube::Uid maker("maker");
  const kube::Uid other("other");
  const kube::Uid no_pod;
  EXPECT_EQ(find_makers_of_files({{maker, 400}, {other, 30}, {no_pod, 70}}), std::set{maker});
  EXPECT_EQ(find_makers_of_files({{maker, 200}, {other, -300}}), std::set{maker});
  EXPECT_TRUE(find_makers_of_files({{other, 30}, {no_pod, 470}}).empty());
  EXPECT_TRUE(find_makers_of_files({{other, 3}}).empty());
}

TEST(ImageCollection, TakesOnlyMinionsOwnUnusedImagesOldestFirst) {
  const WallTime now = WallTime() + 100h;
  std::vector<StoredImage> stored{{"was there", {"base:1"}}};
  std::vector<PulledImage> pulled{{"gone"}};
  const auto add = [&](const char* id, const char* as, std::vector<std::string> names,
                       Duration unused, Duration age = 50h) {
    stored.push_back({id, std::move(names)});
    pulled.push_back({id, {full_image_name(as)}, now - age, now - unused});
  };
  add("recent", "docker.io/library/a", {"a:latest", "a@sha256:1"}, 1h);
  add("oldest", "r:5000/b:1@sha256:2", {"r:5000/b@sha256:2"}, 9h);
  add("lost its tag", "c:1", {}, 5h);
  add("tagged by another", "d:1", {"d:1", "d:keep"}, 9h);
  add("pulled by another", "e:1", {"e:1", "mirror.test/e@sha256:3"}, 9h);
  add("in use", "f:1", {"f:1"}, 9h);
  add("named by a pod", "g:1", {"g:1"}, 9h);
  add("pinned by a pod", "r:5000/b@sha256:4", {"r:5000/b@sha256:4"}, 9h);
  add("young", "h:1", {"h:1"}, 1min, 1min);
  std::vector<std::string> ids;
  for (const StoredImage& image : removable_images(
           stored, pulled, {"in use"}, {"library/g:1", "r:5000/b:2@sha256:4"}, now - 2min)) {
    ids.push_back(image.id);
  }
  EXPECT_THAT(ids, ElementsAre("oldest", "lost its tag", "recent"));
}

}  // namespace
}  // namespace minion::executor::eviction
