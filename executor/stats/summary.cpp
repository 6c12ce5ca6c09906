// The kubelet's Summary API, v1alpha1.
#include <algorithm>

#include "executor/stats/formats.h"

namespace minion::executor::stats {
namespace {

// A kubelet repeats this one's figures at the top of `network`.
constexpr std::string_view kDefaultInterface = "eth0";

Json encode_fs(const std::optional<FsStats>& fs) {
  if (!fs) return {};
  return Json::object({{"time", format_time(fs->at)},
                       {"availableBytes", fs->available.count},
                       {"capacityBytes", fs->capacity.count},
                       {"usedBytes", fs->used.count},
                       {"inodesFree", fs->inodes_free},
                       {"inodes", fs->inodes},
                       {"inodesUsed", fs->inodes_used}});
}

Json encode_interface(const InterfaceStats& interface) {
  return Json::object({{"name", interface.name},
                       {"rxBytes", interface.received.bytes},
                       {"rxErrors", interface.received.errors},
                       {"txBytes", interface.transmitted.bytes},
                       {"txErrors", interface.transmitted.errors}});
}

Json encode_network(const std::vector<InterfaceStats>& interfaces, WallTime at) {
  if (interfaces.empty()) return {};
  const auto usual = std::ranges::find(interfaces, kDefaultInterface, &InterfaceStats::name);
  Json network = usual != interfaces.end() ? encode_interface(*usual) : Json().set("name", "");
  return network.set("time", format_time(at))
      .set("interfaces", Json::array_of(interfaces, encode_interface));
}

// `swap_capacity` is known only of the machine.
Json with_sample(Json object, const Sample& sample, std::optional<Bytes> swap_capacity = {}) {
  const std::string time = format_time(sample.at);
  const cgroups::MemoryStats& used = sample.memory;
  Json memory = Json::object({{"time", time},
                              {"usageBytes", used.usage.count},
                              {"workingSetBytes", used.working_set.count},
                              {"rssBytes", used.rss.count},
                              {"pageFaults", used.page_faults},
                              {"majorPageFaults", used.major_page_faults}});
  if (used.limit) {
    memory.set("availableBytes", std::max(*used.limit - used.working_set, Bytes()).count);
  }
  Json swap = Json::object({{"time", time}, {"swapUsageBytes", used.swap.count}});
  if (swap_capacity) swap.set("swapAvailableBytes", (*swap_capacity - used.swap).count);
  return object.set("startTime", format_time(sample.started))
      .set("cpu", Json::object({{"time", time},
                                {"usageNanoCores", sample.nanocores},
                                {"usageCoreNanoSeconds", sample.cpu.total.count()}}))
      .set("memory", std::move(memory))
      .set("swap", std::move(swap));
}

Json summarise_pod(const PodStats& stats) {
  const PodReference& pod = stats.pod;
  Json containers = Json::array();
  std::optional<std::int64_t> processes;
  for (const ContainerStats& each : stats.containers) {
    if (each.is_sandbox()) continue;
    if (each.sample.limits) processes = processes.value_or(0) + each.sample.limits->processes;
    containers.push(with_sample(Json().set("name", each.name), each.sample)
                        .set_unless_empty("rootfs", encode_fs(each.rootfs))
                        .set_unless_empty("logs", encode_fs(each.logs)));
  }
  const auto encode_volume = [&](const VolumeStats& volume) {
    Json json = encode_fs(volume.fs).set("name", volume.name);
    if (volume.claim.empty()) return json;
    return json.set("pvcRef", Json::object({{"name", volume.claim}, {"namespace", pod.ns}}));
  };
  const Json reference =
      Json::object({{"name", pod.name}, {"namespace", pod.ns}, {"uid", pod.uid.str()}});
  Json json =
      with_sample(Json::object({{"podRef", reference}, {"containers", containers}}), stats.total);
  if (processes) json.set("process_stats", Json().set("process_count", *processes));
  return json.set_unless_empty("network", encode_network(stats.network, stats.total.at))
      .set_unless_empty("volume", Json::array_of(stats.volumes, encode_volume))
      .set_unless_empty("ephemeral-storage", encode_fs(stats.ephemeral_storage));
}

Json summarise_node(const NodeStats& node) {
  Json json = Json().set("nodeName", node.name);
  if (!node.machine) return json;
  const WallTime at = node.machine->sample.at;
  json = with_sample(std::move(json), node.machine->sample, node.machine->swap_capacity);
  json.set_unless_empty("network", encode_network(node.network, at))
      .set_unless_empty("fs", encode_fs(node.fs));
  if (std::optional<FsStats> images = node.image_fs) {
    // Images that share a layer each count it, so their sum can pass all that the disk holds.
    images->used = std::min(images->used, node.images.value_or(images->used));
    json.set("runtime",
             Json::object({{"imageFs", encode_fs(images)}, {"containerFs", encode_fs(images)}}));
  }
  if (node.pids) {
    json.set("rlimit", Json::object({{"time", format_time(at)},
                                     {"maxpid", node.pids->limit},
                                     {"curproc", node.pids->used}}));
  }
  return json;
}

}  // namespace

Document summary(const NodeStats& node) {
  Document document;
  document.append(R"({"node":)" + summarise_node(node).dump() + R"(,"pods":[)");
  document.append(node.pods.size(), [&node](std::size_t number, std::string& text) {
    text += (number > 0 ? "," : "") + summarise_pod(node.pods[number]).dump();
  });
  document.append("]}\n");
  return document;
}

}  // namespace minion::executor::stats
