// The metrics that are the kubelet's own, and not cAdvisor's.
#include "executor/stats/formats.h"
#include "executor/stats/metric_table.h"

namespace minion::executor::stats {
namespace {

struct ResourceRow {
  std::string labels;
  const Sample* sample;
};

// metrics-server takes a rate from the samples' times, and ignores a sample that has none.
void add_resource_rows(Document& document, const std::string& kind, std::vector<ResourceRow> rows) {
  MetricTable<ResourceRow> table(document, std::move(rows));
  const auto add = [&](const char* name, std::string_view help, auto value) {
    table.add(kind + name, help, [value](const ResourceRow& row, Cell& cell) {
      cell.set_time(row.sample->at);
      cell.add(value(*row.sample));
    });
  };
  add("_cpu_usage_seconds_total", "CPU time used since the start.",
      [](const Sample& sample) { return sample.cpu.total; });
  add("_memory_working_set_bytes", "Memory in use, without the cache that is idle.",
      [](const Sample& sample) { return sample.memory.working_set; });
  add("_swap_usage_bytes", "Swap in use.", [](const Sample& sample) { return sample.memory.swap; });
  if (kind != "container") return;
  add("_start_time_seconds", "When it started, since the epoch.",
      [](const Sample& sample) { return sample.started.time_since_epoch(); });
}

struct ProbeRow {
  std::string labels;
  const kube::Uid* pod;
  const ProbeCount* count;
};

void fill_probe_results(const ProbeRow& row, Cell& cell) {
  const auto add = [&](const char* result, std::int64_t count) {
    if (count > 0) cell.add(count, {{"pod_uid", row.pod->str()}, {"result", result}});
  };
  add("failed", row.count->failed);
  add("successful", row.count->successful);
  add("unknown", row.count->unknown);
}

void fill_probe_durations(const ProbeRow& row, Cell& cell) {
  std::int64_t so_far = 0;
  cell.set_suffix("_bucket");
  for (std::size_t i = 0; i < ProbeCount::kBounds.size(); ++i) {
    so_far += row.count->durations.at(i);
    cell.add(so_far, {{"le", fmt::format("{}", in_seconds(ProbeCount::kBounds.at(i)))}});
  }
  so_far += row.count->durations.back();
  cell.add(so_far, {{"le", "+Inf"}});
  cell.set_suffix("_sum");
  cell.add(row.count->total_duration);
  cell.set_suffix("_count");
  cell.add(so_far);
}

struct ClaimRow {
  std::string labels;
  const FsStats* fs;
};

}  // namespace

Document resource_metrics(const NodeStats& node) {
  std::vector<ResourceRow> containers;
  std::vector<ResourceRow> pods;
  for (const PodStats& each : node.pods) {
    if (each.superseded) continue;
    StringMap labels{{"namespace", each.pod.ns}, {"pod", each.pod.name}};
    pods.push_back({format_labels(labels), &each.total});
    for (const ContainerStats& container : each.containers) {
      if (container.is_sandbox()) continue;
      labels["container"] = container.name;
      containers.push_back({format_labels(labels), &container.sample});
    }
  }
  Document document;
  add_resource_rows(document, "container", std::move(containers));
  if (node.machine) add_resource_rows(document, "node", {{"", &node.machine->sample}});
  add_resource_rows(document, "pod", std::move(pods));
  add_gauge(document, "resource_scrape_error", "Whether something could not be read.",
            node.complete ? 0 : 1);
  return document;
}

Document probe_metrics(const std::vector<PodProbeStats>& pods) {
  std::vector<ProbeRow> rows;
  for (const auto& [pod, counts] : pods) {
    for (const auto& [probe, count] : counts) {
      const StringMap labels{{"container", probe.container},
                             {"namespace", pod.ns},
                             {"pod", pod.name},
                             {"probe_type", std::string(probe.type)}};
      rows.push_back({format_labels(labels), &pod.uid, &count});
    }
  }
  Document document;
  MetricTable<ProbeRow> table(document, std::move(rows));
  table.add("prober_probe_duration_seconds", "histogram",
            "How long the probes took that did not fail.", fill_probe_durations);
  table.add("prober_probe_total", "Probes of a container, by result.", fill_probe_results);
  return document;
}

Document claim_metrics(const ClaimStats& claims) {
  std::vector<ClaimRow> rows;
  for (const auto& [claim, fs] : claims) {
    rows.push_back(
        {format_labels({{"namespace", claim.first}, {"persistentvolumeclaim", claim.second}}),
         &fs});
  }
  Document document;
  MetricTable<ClaimRow> table(document, std::move(rows));
  const auto add = [&](const std::string& name, std::string_view help, auto member) {
    table.add("kubelet_volume_stats_" + name, help,
              [member](const ClaimRow& row, Cell& cell) { cell.add(row.fs->*member); });
  };
  add("available_bytes", "Space left in the volume.", &FsStats::available);
  add("capacity_bytes", "The size of the volume.", &FsStats::capacity);
  add("inodes", "All inodes of the volume.", &FsStats::inodes);
  add("inodes_free", "Inodes left in the volume.", &FsStats::inodes_free);
  add("inodes_used", "Inodes in use in the volume.", &FsStats::inodes_used);
  add("used_bytes", "Space in use in the volume.", &FsStats::used);
  return document;
}

}  // namespace minion::executor::stats
