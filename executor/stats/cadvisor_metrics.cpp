// The rows are those of a kubelet with containerd, and queries tell them apart by empty labels:
//
//   the machine      id="/", and no other label
//   a pod's cgroup   namespace and pod, but no container, image or name
//   a pod's sandbox  all but container; only this row has the pod's network
//   a container      all
#include <sys/sysmacros.h>

#include "executor/stats/formats.h"
#include "executor/stats/metric_table.h"

namespace minion::executor::stats {
namespace {

struct CgroupRow {
  std::string labels;
  const Sample* sample;
  const std::vector<InterfaceStats>* network = nullptr;
  std::vector<const FsStats*> file_systems;
};
using CgroupTable = MetricTable<CgroupRow>;

std::string cgroup_labels(const PodReference& pod, const std::string& cgroup,
                          const ContainerStats& container = {}) {
  return format_labels({{"container", container.name},
                        {"id", cgroup},
                        {"image", container.image},
                        {"name", container.id},
                        {"namespace", pod.ns},
                        {"pod", pod.name}});
}

std::vector<CgroupRow> cgroup_rows(const NodeStats& node) {
  std::vector<CgroupRow> rows;
  if (node.machine) {
    CgroupRow root{cgroup_labels({}, "/"), &node.machine->sample, &node.network};
    if (node.fs) root.file_systems.push_back(&*node.fs);
    if (node.image_fs && (!node.fs || node.fs->device != node.image_fs->device)) {
      root.file_systems.push_back(&*node.image_fs);
    }
    rows.push_back(std::move(root));
  }
  for (const PodStats& each : node.pods) {
    if (!each.total.cgroup.empty()) {
      rows.push_back({cgroup_labels(each.pod, each.total.cgroup), &each.total});
    }
    const std::vector<InterfaceStats>* network = &each.network;
    for (const ContainerStats& container : each.containers) {
      CgroupRow row{cgroup_labels(each.pod, container.sample.cgroup, container), &container.sample};
      if (container.is_sandbox()) row.network = std::exchange(network, nullptr);
      if (container.rootfs) row.file_systems.push_back(&*container.rootfs);
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

// Each of these three makes a column out of one figure.
template <class Value>
CgroupTable::Fill of_memory(Value cgroups::MemoryStats::*member) {
  return [member](const CgroupRow& row, Cell& cell) { cell.add(row.sample->memory.*member); };
}

template <class Value>
CgroupTable::Fill of_limits(Value cgroups::LimitStats::*member) {
  return [member](const CgroupRow& row, Cell& cell) {
    if (row.sample->limits) cell.add(*row.sample->limits.*member);
  };
}

template <class Value>
CgroupTable::Fill of_quota(Value cgroups::LimitStats::*member) {
  return [member](const CgroupRow& row, Cell& cell) {
    const auto& limits = row.sample->limits;
    if (limits && limits->cpu_quota) cell.add(*limits.*member);
  };
}

void add_cpu_columns(CgroupTable& table) {
  using cgroups::LimitStats;
  table.add("container_cpu_cfs_periods_total", "Periods of the CPU quota in which it ran.",
            of_quota(&LimitStats::periods));
  table.add("container_cpu_cfs_throttled_periods_total", "Periods in which it used up its quota.",
            of_quota(&LimitStats::throttled_periods));
  table.add("container_cpu_cfs_throttled_seconds_total", "Time for which its quota held it back.",
            of_quota(&LimitStats::throttled));
  table.add("container_cpu_system_seconds_total", "CPU time used in the kernel.",
            [](const CgroupRow& row, Cell& cell) { cell.add(row.sample->cpu.system); });
  table.add("container_cpu_usage_seconds_total", "CPU time used.",
            [](const CgroupRow& row, Cell& cell) {
              cell.add(row.sample->cpu.total, {{"cpu", "total"}});
            });
  table.add("container_cpu_user_seconds_total", "CPU time used outside the kernel.",
            [](const CgroupRow& row, Cell& cell) { cell.add(row.sample->cpu.user); });
}

void fill_page_faults(const CgroupRow& row, Cell& cell) {
  const cgroups::MemoryStats& memory = row.sample->memory;
  for (const char* scope : {"container", "hierarchy"}) {
    cell.add(memory.page_faults, {{"failure_type", "pgfault"}, {"scope", scope}});
    cell.add(memory.major_page_faults, {{"failure_type", "pgmajfault"}, {"scope", scope}});
  }
}

void add_memory_columns(CgroupTable& table) {
  using cgroups::MemoryStats;
  table.add("container_memory_cache", "Bytes of page cache.", of_memory(&MemoryStats::cache));
  table.add("container_memory_failcnt", "counter", "How often it reached its memory limit.",
            of_limits(&cgroups::LimitStats::memory_limit_hits));
  table.add("container_memory_failures_total", "Page faults.", fill_page_faults);
  table.add("container_memory_mapped_file", "Bytes of mapped files.",
            of_memory(&MemoryStats::mapped_file));
  table.add("container_memory_max_usage_bytes", "The most memory that it has used.",
            of_limits(&cgroups::LimitStats::peak_memory));
  table.add("container_memory_rss", "Bytes of anonymous memory.", of_memory(&MemoryStats::rss));
  table.add("container_memory_swap", "Bytes of swap.", of_memory(&MemoryStats::swap));
  table.add("container_memory_usage_bytes", "Memory in use, with all cache.",
            of_memory(&MemoryStats::usage));
  table.add("container_memory_working_set_bytes", "Memory in use, without the cache that is idle.",
            of_memory(&MemoryStats::working_set));
}

void add_spec_columns(CgroupTable& table) {
  using cgroups::LimitStats;
  table.add("container_spec_cpu_period", "The period of its CPU quota, in microseconds.",
            [](const CgroupRow& row, Cell& cell) {
              if (row.sample->limits) cell.add(row.sample->limits->cpu_period.count());
            });
  table.add("container_spec_cpu_quota", "Its CPU time in each period, in microseconds.",
            [](const CgroupRow& row, Cell& cell) {
              const auto& limits = row.sample->limits;
              if (limits && limits->cpu_quota) cell.add(limits->cpu_quota->count());
            });
  table.add("container_spec_cpu_shares", "Its CPU weight, at 1024 for a core.",
            of_limits(&LimitStats::cpu_shares));
  table.add("container_spec_memory_limit_bytes", "Its memory limit, or 0.",
            [](const CgroupRow& row, Cell& cell) {
              cell.add(row.sample->memory.limit.value_or(Bytes()));
            });
  table.add("container_spec_memory_reservation_limit_bytes", "Memory that is set aside for it.",
            of_limits(&LimitStats::memory_reservation));
  table.add("container_spec_memory_swap_limit_bytes", "Its swap limit, or 0.",
            of_limits(&LimitStats::swap_limit));
}

void add_life_columns(CgroupTable& table) {
  using cgroups::LimitStats;
  table.add(
      "container_last_seen", "When it was last read, in seconds since the epoch.",
      [](const CgroupRow& row, Cell& cell) { cell.add(row.sample->at.time_since_epoch() / 1s); });
  table.add("container_start_time_seconds", "When it started, since the epoch.",
            [](const CgroupRow& row, Cell& cell) {
              cell.add(row.sample->started.time_since_epoch() / 1s);
            });
  table.add("container_processes", "Its processes.", of_limits(&LimitStats::processes));
  table.add("container_threads", "Its threads.", of_limits(&LimitStats::threads));
  table.add("container_threads_max", "Its limit of threads, or 0.",
            of_limits(&LimitStats::thread_limit));
}

void add_network_columns(CgroupTable& table) {
  using Direction = InterfaceStats::Direction;
  const auto add = [&](std::string_view name, std::string_view what,
                       std::int64_t Direction::*member) {
    for (const auto way : {&InterfaceStats::received, &InterfaceStats::transmitted}) {
      const char* verb = way == &InterfaceStats::received ? "receive" : "transmit";
      table.add(fmt::format("container_network_{}_{}_total", verb, name),
                fmt::format("{} on an interface's {} side.", what, verb),
                [way, member](const CgroupRow& row, Cell& cell) {
                  if (row.network == nullptr) return;
                  for (const InterfaceStats& each : *row.network) {
                    cell.add(each.*way.*member, {{"interface", each.name}});
                  }
                });
    }
  };
  add("bytes", "Bytes", &Direction::bytes);
  add("errors", "Errors", &Direction::errors);
  add("packets_dropped", "Dropped packets", &Direction::dropped);
  add("packets", "Packets", &Direction::packets);
}

// A file system that is on no one block device, such as btrfs or a tmpfs, has only its number.
StringMap device_label(const NodeStats& node, dev_t device) {
  const auto found = node.device_names.find(device);
  if (found != node.device_names.end()) return {{"device", found->second}};
  return {{"device", fmt::format("{}:{}", major(device), minor(device))}};
}

void add_disk_columns(CgroupTable& table, const NodeStats& node) {
  const auto add_space = [&](const char* name, std::string_view help, auto member) {
    table.add(name, "gauge", help, [&node, member](const CgroupRow& row, Cell& cell) {
      for (const FsStats* fs : row.file_systems) {
        cell.add(fs->*member, device_label(node, fs->device));
      }
    });
  };
  add_space("container_fs_inodes_free", "Inodes left in the file system.", &FsStats::inodes_free);
  add_space("container_fs_inodes_total", "All inodes of the file system.", &FsStats::inodes);
  add_space("container_fs_limit_bytes", "The size of the file system.", &FsStats::capacity);
  add_space("container_fs_usage_bytes", "Space that it uses in the file system.", &FsStats::used);

  using cgroups::BlockIo;
  const auto add_io = [&](const char* name, std::string_view help, auto member) {
    table.add(name, help, [&node, member](const CgroupRow& row, Cell& cell) {
      for (const BlockIo& io : row.sample->block_io) {
        cell.add(io.*member, device_label(node, io.device));
      }
    });
  };
  add_io("container_fs_reads_bytes_total", "Bytes read from the device.", &BlockIo::read);
  add_io("container_fs_reads_total", "Reads from the device.", &BlockIo::reads);
  add_io("container_fs_writes_bytes_total", "Bytes written to the device.", &BlockIo::written);
  add_io("container_fs_writes_total", "Writes to the device.", &BlockIo::writes);
  table.add("container_blkio_device_usage_total", "Bytes read from or written to the device.",
            [&node](const CgroupRow& row, Cell& cell) {
              for (const BlockIo& io : row.sample->block_io) {
                StringMap labels = device_label(node, io.device);
                labels["major"] = std::to_string(major(io.device));
                labels["minor"] = std::to_string(minor(io.device));
                labels["operation"] = "Read";
                cell.add(io.read, labels);
                labels["operation"] = "Write";
                cell.add(io.written, labels);
              }
            });
}

// A container that an OOM kill has ended keeps this one series for as long as the node keeps the
// container. Otherwise the series would vanish just as it rises, and no alert would see the kill.
void add_oom_events(Document& document, const NodeStats& node) {
  struct Row {
    std::string labels;
    std::int64_t kills;
  };
  std::vector<Row> rows;
  for (CgroupRow& row : cgroup_rows(node)) {
    if (row.sample->limits) rows.push_back({std::move(row.labels), row.sample->limits->oom_kills});
  }
  for (const PodStats& each : node.pods) {
    for (const ContainerStats& container : each.oom_killed) {
      rows.push_back({cgroup_labels(each.pod, container.sample.cgroup, container), 1});
    }
  }
  MetricTable<Row>(document, std::move(rows))
      .add("container_oom_events_total", "Kills for want of memory.",
           [](const Row& row, Cell& cell) { cell.add(row.kills); });
}

void add_machine_gauges(Document& document, const NodeStats& node) {
  add_gauge(document, "machine_scrape_error", "Whether the machine could not be read.",
            node.machine ? 0 : 1);
  if (!node.machine) return;
  const StringMap labels{{"boot_id", node.boot_id}, {"machine_id", node.machine_id}};
  add_gauge(document, "machine_cpu_cores", "Logical CPU cores.", node.machine->cores, labels);
  add_gauge(document, "machine_memory_bytes", "The machine's memory.",
            node.machine->sample.memory.limit.value_or(Bytes()).count, labels);
  add_gauge(document, "machine_swap_bytes", "The machine's swap.",
            node.machine->swap_capacity.count, labels);
}

}  // namespace

Document cadvisor_metrics(const NodeStats& node) {
  Document document;
  CgroupTable table(document, cgroup_rows(node));
  add_cpu_columns(table);
  add_memory_columns(table);
  add_network_columns(table);
  add_disk_columns(table, node);
  add_spec_columns(table);
  add_life_columns(table);
  add_oom_events(document, node);
  add_gauge(document, "container_scrape_error", "Whether something could not be read.",
            node.complete ? 0 : 1);
  add_machine_gauges(document, node);
  return document;
}

}  // namespace minion::executor::stats
