#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include <gmock/gmock.h>

#include "executor/stats/formats.h"
#include "executor/stats/kernel_figures.h"
#include "executor/stats/proc_files.h"
#include "executor/stats/slow_measurement.h"
#include "samples.h"
#include "support/temp_dir.h"
#include "test/fakes/timeline.h"

namespace minion::executor::stats {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string whole_text(Document document) {
  return "\n" + document.read(SIZE_MAX);
}

// The pod web, with its sandbox and the container a.
NodeStats node_with_a_pod() {
  Sample used{"/p", WallTime(20s), WallTime(10s), {1500ms}};
  used.memory.working_set = kibibytes(1);
  used.limits.emplace();
  PodStats pod{.pod = {"ns", "web", kube::Uid("u1")}, .total = used};
  pod.network = {{"eth0", {.bytes = 7}}};
  pod.containers = {{"", "s1", "pause", used}, {"a", "c1", "i:1", used}};
  pod.containers[0].sample.cgroup = "/p/s1";
  pod.containers[1].sample.cgroup = "/p/c1";
  return {.name = "n1", .machine = MachineStats{used}, .pods = {pod}};
}

TEST(UsageFigures, TheMachineIsReadFromProc) {
  const MachineTexts texts{"cpu  100 20 30 9000 500 4 6 0\ncpu0 1 1 1 1 1 1 1 0\nbtime 1000\n",
                           "MemTotal:   1000 kB\nMemFree:   300 kB\nInactive(file):  200 kB\n"
                           "SwapTotal:  50 kB\nSwapFree:  40 kB\n",
                           "pgfault 12\n"};
  const MachineStats machine = parse_machine(texts, 10ms, sample::kNoon).value();
  EXPECT_EQ(machine.sample.cpu.total, 1600ms);
  EXPECT_EQ(machine.sample.memory.working_set, kibibytes(500));
  EXPECT_EQ(machine.sample.memory.swap, kibibytes(10));
  EXPECT_EQ(machine.sample.memory.page_faults, 12);
  EXPECT_EQ(machine.sample.started, WallTime(1000s));
  EXPECT_EQ(machine.cores, 1);
  EXPECT_FALSE(parse_machine({}, 10ms, sample::kNoon));
  EXPECT_EQ(parse_device_names("major minor  #blocks  name\n\n   8   1   1024 sda1\n"),
            (std::map<dev_t, std::string>{{makedev(8, 1), "/dev/sda1"}}));
}

TEST(UsageFigures, APodsInterfacesAreFewAndTheirNamesStayText) {
  std::string text = "Inter-|   Receive\n face |bytes\n";
  const auto add = [&](const std::string& name) {
    text += fmt::format("{:>6}:123456789 2 3 4 0 0 0 0  5 6 7 8 0 0 0 0\n", name);
  };
  for (const char* name : {"lo", "minion_0af40002", "veth1", "eth0", "a\"}\xff"}) add(name);
  for (int number = 0; number < 1000; ++number) add(fmt::format("dummy{}", number));
  NodeStats node = node_with_a_pod();
  node.pods[0].network = parse_interfaces(text);
  ASSERT_EQ(node.pods[0].network.size(), kMostInterfaces);
  const InterfaceStats& first = node.pods[0].network[0];
  EXPECT_EQ(std::tuple(first.name, first.received.bytes, first.received.dropped,
                       first.transmitted.bytes, first.transmitted.errors),
            std::tuple("eth0", 123456789, 4, 5, 7));
  EXPECT_THAT(whole_text(cadvisor_metrics(node)), HasSubstr(R"(,interface="a\"}\\xff"} 5)"));
  EXPECT_TRUE(Json::parse(whole_text(summary(node))));
}

TEST(UsageFigures, ARateSpansASecondAtLeast) {
  CpuRate rate;
  const auto at = [&](Duration since_start, Duration used) {
    return rate.nanocores({"", sample::kNoon + since_start, sample::kNoon, {used}});
  };
  EXPECT_EQ(at(10s, 5s), 500'000'000);
  EXPECT_EQ(at(10s + 1ms, 5s + 10ms), 500'000'000);
  EXPECT_EQ(at(12s, 9s), 2'000'000'000);
  EXPECT_EQ(at(14s, 1s), 0);
}

TEST(UsageFigures, APodIsItsCgroupAndWhateverRunsOutsideThat) {
  const test::TempDir root;
  for (const auto& [cgroup, seconds] : {std::pair{"p", 50}, {"p/new", 1}, {"old", 7}}) {
    root.write(fmt::format("{}/cpu.stat", cgroup), fmt::format("usage_usec {}000000\n", seconds));
    root.write(fmt::format("{}/memory.current", cgroup), "100\n");
  }
  const cgroups::Layout layout{cgroups::Version::kV2, {{root.path(), true}}};
  PodPlaces pod{.running = {{{"a"}, {.cgroup = "/p/new", .pod_cgroup = "/p"}}}};
  EXPECT_EQ(read_kernel_figures(&layout, {pod}, false).pods.at(0).total.cpu.total, 50s);
  pod.running.push_back({{"b"}, {.cgroup = "/old"}});
  EXPECT_TRUE(read_kernel_figures(&layout, {pod}, false).complete);
  const PodPlaces::OfContainer exited{{"c"}, {.pid = INT_MAX, .cgroup = "/gone"}};
  pod.running.push_back(exited);
  EXPECT_TRUE(read_kernel_figures(&layout, {pod}, false).complete);
  EXPECT_FALSE(read_kernel_figures(&layout, {PodPlaces{.running = {exited}}}, false).complete);
  pod.running.push_back({{"d"}, {.pid = getpid(), .cgroup = "/unreadable"}});
  const NodeStats node = read_kernel_figures(&layout, {pod}, false);
  EXPECT_EQ(node.pods.at(0).total.cpu.total, 57s);
  EXPECT_EQ(node.pods.at(0).containers.size(), 2U);
  EXPECT_FALSE(node.complete);
}

TEST(UsageFigures, ResourceMetricsHaveTheKubeletsNamesLabelsAndTimes) {
  NodeStats node = node_with_a_pod();
  node.complete = false;
  const std::string text = whole_text(resource_metrics(node));
  for (const char* line :
       {R"(container_cpu_usage_seconds_total{container="a",namespace="ns",pod="web"} 1.5 20000)",
        R"(container_start_time_seconds{container="a",namespace="ns",pod="web"} 10 20000)",
        R"(pod_memory_working_set_bytes{namespace="ns",pod="web"} 1024 20000)",
        "node_memory_working_set_bytes 1024 20000", "resource_scrape_error 1"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("\n{}\n", line)));
  }
  EXPECT_THAT(text, Not(HasSubstr(R"(container="")")));
  node.pods[0].superseded = true;
  EXPECT_THAT(whole_text(resource_metrics(node)), Not(HasSubstr("web")));
}

TEST(UsageFigures, AnOomKillRaisesTheSeriesThatTheContainerHad) {
  NodeStats node = node_with_a_pod();
  const std::string series = R"(container_oom_events_total{container="a",id="/p/c1",image="i:1",)"
                             R"(name="c1",namespace="ns",pod="web"})";
  EXPECT_THAT(whole_text(cadvisor_metrics(node)), HasSubstr(series + " 0\n"));
  PodStats& pod = node.pods[0];
  pod.oom_killed.push_back(pod.containers.back());
  pod.containers.pop_back();
  const std::string text = whole_text(cadvisor_metrics(node));
  EXPECT_THAT(text, HasSubstr(series + " 1\n"));
  EXPECT_THAT(text, Not(HasSubstr(R"(container_memory_rss{container="a")")));
}

TEST(UsageFigures, AFullNodeIsWrittenInSmallPieces) {
  NodeStats node = node_with_a_pod();
  node.pods.resize(110, PodStats(node.pods[0]));
  for (const auto format : {cadvisor_metrics, resource_metrics, summary}) {
    Document document = format(node);
    std::string joined = "\n";
    for (std::string piece = document.read(1000); !piece.empty(); piece = document.read(1000)) {
      ASSERT_LT(piece.size(), 3000U);
      joined += piece;
    }
    EXPECT_EQ(joined, whole_text(format(node)));
  }
  EXPECT_EQ(Json::parse(whole_text(summary(node))).value()["pods"].size(), 110U);
}

TEST(UsageFigures, AProbesHistogramCountsEachBucketsOwnBoundAndAllBelow) {
  ProbeCount count{.successful = 3, .failed = 2};
  for (const Duration each : {Duration(1ms), Duration(1s), Duration(1min)})
    count.add_duration(each);
  const std::vector<PodProbeStats> pods{
      {{"ns", "web", kube::Uid("u1")}, {{{"a", "Startup"}, count}}}};
  const std::string text = whole_text(probe_metrics(pods));
  for (const char* end : {R"(,le="0.005"} 1)", R"(,le="0.5"} 1)", R"(,le="1"} 2)",
                          R"(,le="+Inf"} 3)", "} 61.001", R"(,pod_uid="u1",result="failed"} 2)"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("probe_type=\"Startup\"{}\n", end)));
  }
}

class SlowMeasuring : public testing::Test {
 protected:
  Task<> measure(Duration taking) {
    ++begun_;
    co_await sleep(loop_, taking);
  }
  Task<Duration> request(Duration taking) {
    const TimePoint began = loop_.now();
    measurement_.begin(measure(taking));
    co_await measurement_.wait();
    co_return loop_.now() - began;
  }
  Duration time_of_request(Duration taking) { return run_until_done(loop_, request(taking)); }

  fakes::Timeline timeline_;
  fakes::SimulatedLoop loop_{timeline_, 1};
  SlowMeasurement measurement_{loop_};
  int begun_ = 0;
};

TEST_F(SlowMeasuring, HoldsUpOneRequestBrieflyAndTakesATwentiethOfTheTime) {
  EXPECT_EQ(time_of_request(10s), SlowMeasurement::kPatience);
  EXPECT_EQ(time_of_request(10s), 0s);
  timeline_.run_for(190s);
  EXPECT_EQ(time_of_request(10s), 0s);
  EXPECT_EQ(begun_, 1);
  timeline_.run_for(10s);
  EXPECT_EQ(time_of_request(5ms), 5ms);
  EXPECT_EQ(begun_, 2);
}

}  // namespace
}  // namespace minion::executor::stats
