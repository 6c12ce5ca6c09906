#include "executor/server/stats.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

constexpr Duration kShortestRateInterval = 1s;

// The numbers on the line that begins with that word.
std::vector<std::int64_t> numbers_after(std::string_view word, std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string& line : split(text, '\n')) {
    if (std::string_view(line).substr(0, line.find(' ')) != word) continue;
    for (const std::string& piece : split(line, ' ')) {
      if (const auto number = parse_integer(piece)) numbers.push_back(*number);
    }
  }
  return numbers;
}

double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Kubernetes' names hold nothing that Prometheus would need escaped.
struct Series {
  std::string labels;
  Sample sample;
};

void add_metrics(std::string& text, std::string_view kind, const std::vector<Series>& all) {
  const auto add = [&](std::string_view name, std::string_view type, std::string_view help,
                       double (*value)(const Sample&)) {
    if (all.empty()) return;
    text += fmt::format("# HELP {0}_{1} {2}\n# TYPE {0}_{1} {3}\n", kind, name, help, type);
    for (const auto& [labels, sample] : all) {
      text += fmt::format("{}_{}{} {} {}\n", kind, name, labels, value(sample),
                          sample.at.time_since_epoch() / 1ms);
    }
  };
  add("cpu_usage_seconds_total", "counter", "CPU time used since the start.",
      [](const Sample& sample) { return in_seconds(sample.cpu); });
  add("memory_working_set_bytes", "gauge", "Memory in use, without the cache that is idle.",
      [](const Sample& sample) { return static_cast<double>(sample.working_set.count); });
  if (kind != "container") return;
  add("start_time_seconds", "gauge", "When it started, since the epoch.",
      [](const Sample& sample) { return in_seconds(sample.started.time_since_epoch()); });
}

Json with_sample(Json object, const Sample& sample) {
  const std::string time = format_time(sample.at);
  Json memory = Json::object({{"time", time}, {"workingSetBytes", sample.working_set.count}});
  if (sample.memory_limit) {
    memory.set("availableBytes",
               std::max(*sample.memory_limit - sample.working_set, Bytes()).count);
  }
  return object.set("startTime", format_time(sample.started))
      .set("cpu", Json::object({{"time", time},
                                {"usageNanoCores", sample.nanocores},
                                {"usageCoreNanoSeconds", sample.cpu.count()}}))
      .set("memory", memory);
}

Json summarise_pod(const PodStats& pod) {
  const Json reference = Json::object(
      {{"name", pod.meta.name}, {"namespace", pod.meta.ns}, {"uid", pod.meta.uid.str()}});
  const Json containers = Json::array_of(pod.containers, [](const auto& entry) {
    return with_sample(Json::object({{"name", entry.first}}), entry.second);
  });
  return with_sample(Json::object({{"podRef", reference}, {"containers", containers}}), pod.total);
}

}  // namespace

void PodStats::add(const Sample& sample) {
  total.at = std::max(total.at, sample.at);
  if (total.started == WallTime() || sample.started < total.started) total.started = sample.started;
  total.cpu += sample.cpu;
  total.working_set += sample.working_set;
  total.nanocores += sample.nanocores;
}

std::optional<Sample> sample_machine(std::string_view stat, std::string_view meminfo,
                                     Duration clock_tick, WallTime now) {
  enum { kUser, kNice, kSystem, kIdle, kWaiting, kInterrupts, kSoftInterrupts, kColumns };
  const auto ticks = numbers_after("cpu", stat);
  const auto booted = numbers_after("btime", stat);
  const auto total = numbers_after("MemTotal:", meminfo);
  const auto unused = numbers_after("MemFree:", meminfo);
  const auto idle = numbers_after("Inactive(file):", meminfo);
  if (ticks.size() < kColumns || booted.empty() || total.empty() || unused.empty() ||
      idle.empty()) {
    return std::nullopt;
  }
  const std::int64_t busy =
      ticks[kUser] + ticks[kNice] + ticks[kSystem] + ticks[kInterrupts] + ticks[kSoftInterrupts];
  return Sample{.at = now,
                .started = WallTime(booted[0] * 1s),
                .cpu = busy * clock_tick,
                .working_set = kibibytes(total[0] - unused[0] - idle[0]),
                .memory_limit = kibibytes(total[0])};
}

Sample measure_rate(Sample& sample, const std::optional<Sample>& earlier) {
  if (earlier && sample.at >= earlier->at && sample.at - earlier->at < kShortestRateInterval) {
    sample.nanocores = earlier->nanocores;
    return *earlier;
  }
  const Sample base = earlier.value_or(Sample{.at = sample.started});
  if (sample.at > base.at && sample.cpu >= base.cpu) {
    const double cores = in_seconds(sample.cpu - base.cpu) / in_seconds(sample.at - base.at);
    sample.nanocores = static_cast<std::int64_t>(cores * 1e9);
  }
  return sample;
}

std::string resource_metrics(const NodeStats& usage) {
  std::vector<Series> containers;
  std::vector<Series> pods;
  for (const PodStats& pod : usage.pods) {
    const std::string labels =
        fmt::format(R"(namespace="{}",pod="{}")", pod.meta.ns, pod.meta.name);
    pods.push_back({"{" + labels + "}", pod.total});
    for (const auto& [name, sample] : pod.containers) {
      containers.push_back({fmt::format(R"({{container="{}",{}}})", name, labels), sample});
    }
  }
  std::string text;
  add_metrics(text, "container", containers);
  if (usage.machine) add_metrics(text, "node", {{"", *usage.machine}});
  add_metrics(text, "pod", pods);
  return text + fmt::format(
                    "# HELP resource_scrape_error Whether something could not be read.\n"
                    "# TYPE resource_scrape_error gauge\nresource_scrape_error {:d}\n",
                    !usage.complete || !usage.machine);
}

Json stats_summary(const NodeStats& usage) {
  const Json node = Json::object({{"nodeName", usage.name}});
  return Json::object({{"node", usage.machine ? with_sample(node, *usage.machine) : node},
                       {"pods", Json::array_of(usage.pods, summarise_pod)}});
}

}  // namespace minion::executor::server
