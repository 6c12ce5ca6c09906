#include "executor/stats/kernel_figures.h"

#include <unistd.h>

#include <algorithm>

#include "cgroups/tree.h"
#include "executor/runtime/processes.h"
#include "executor/stats/proc_files.h"

namespace minion::executor::stats {
namespace {

std::string kernel_text(const std::string& path) {
  return read_file(path, mebibytes(1)).value_or("");
}

// On v1, a container that was moved has stayed in the blkio cgroup that the runtime made for it.
std::string block_io_cgroup(const cgroups::Layout& layout, const PodPlaces::OfContainer& place) {
  if (layout.v2()) return place.location.cgroup;
  const auto membership = cgroups::read_membership(place.location.pid);
  const std::string path = membership ? membership->path(layout, "blkio") : "";
  return path.find(place.container.id) != std::string::npos ? path : place.location.cgroup;
}

std::vector<InterfaceStats> interfaces_of(const Runtime::Location& sandbox) {
  const std::string text = kernel_text(fmt::format("/proc/{}/net/dev", sandbox.pid));
  return parse_interfaces(runs_in(sandbox.pid, sandbox.cgroup) ? text : "");
}

// The runtime tells of an exit only some time after the container's cgroup has gone.
bool has_exited(const PodPlaces::OfContainer& place) {
  return !path_exists(fmt::format("/proc/{}", place.location.pid));
}

class PodReader {
 public:
  PodReader(const cgroups::Layout& layout, bool detailed, NodeStats& node)
      : layout_(layout), detailed_(detailed), node_(node) {}

  void add(const PodPlaces& places) {
    PodStats pod{.pod = places.pod, .superseded = places.superseded};
    std::string pod_cgroup;
    Sample outside;  // The containers that no pod's cgroup counts.
    for (const PodPlaces::OfContainer& each : places.running) {
      ContainerStats container = each.container;
      if (!fill(container.sample, each.location.cgroup)) {
        if (!has_exited(each)) node_.complete = false;
        continue;
      }
      if (detailed_) {
        container.sample.block_io = read_block_io(layout_, block_io_cgroup(layout_, each));
        if (container.is_sandbox()) {
          pod.network = places.host_network ? node_.network : interfaces_of(each.location);
        }
      }
      if (each.location.pod_cgroup.empty()) {
        outside.add(container.sample);
      } else {
        pod_cgroup = each.location.pod_cgroup;
      }
      pod.containers.push_back(std::move(container));
    }
    if (pod.containers.empty()) return;
    if (!pod_cgroup.empty()) {
      if (!fill(pod.total, pod_cgroup)) {
        if (!std::ranges::all_of(places.running, has_exited)) node_.complete = false;
        return;
      }
      if (detailed_) pod.total.block_io = read_block_io(layout_, pod_cgroup);
    }
    pod.total.started = places.started;
    pod.total.add(outside);
    pod.oom_killed = places.oom_killed;
    node_.pods.push_back(std::move(pod));
  }

 private:
  bool fill(Sample& sample, const std::string& cgroup) {
    const auto cpu = cgroup.empty() ? std::nullopt : read_cpu_stats(layout_, cgroup);
    sample.at = WallClock::now();
    const auto memory = cpu ? read_memory_stats(layout_, cgroup) : std::nullopt;
    if (!memory) return false;
    sample.cgroup = cgroup;
    sample.cpu = *cpu;
    sample.memory = *memory;
    if (detailed_) sample.limits = read_limit_stats(layout_, cgroup);
    return true;
  }

  const cgroups::Layout& layout_;
  bool detailed_;
  NodeStats& node_;
};

}  // namespace

NodeStats read_kernel_figures(const cgroups::Layout* layout, const std::vector<PodPlaces>& pods,
                              bool detailed) {
  NodeStats node;
  const MachineTexts texts{kernel_text("/proc/stat"), kernel_text("/proc/meminfo"),
                           kernel_text("/proc/vmstat")};
  node.machine = parse_machine(texts, Duration(1s) / sysconf(_SC_CLK_TCK), WallClock::now());
  node.complete = node.machine && (layout != nullptr || pods.empty());
  if (detailed) {
    node.network = parse_interfaces(kernel_text("/proc/net/dev"));
    node.device_names = parse_device_names(kernel_text("/proc/partitions"));
  }
  if (layout == nullptr) return node;
  if (detailed && node.machine) node.machine->sample.block_io = read_block_io(*layout, "");
  node.pods.reserve(pods.size());
  PodReader reader(*layout, detailed, node);
  for (const PodPlaces& pod : pods) reader.add(pod);
  // In a PID namespace of the minion's own, every container seems to have exited.
  if (node.pods.empty() && !pods.empty()) node.complete = false;
  return node;
}

}  // namespace minion::executor::stats
